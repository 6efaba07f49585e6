//! `cluster.instanceTypes`: a pool for each row of a table of instance types, and another where it is sold as spot.

use super::cluster::{failures, interruptions};
use super::include::path_of;
use crate::base::limits::NODES;
use crate::base::quantity::{MIB, Quantity};
use crate::base::text::quoted;
use crate::doc::format::{Int, Text, WEIGHT};
use crate::doc::{Error, Field, Node, Place, Source, Value};
use crate::history::{InstanceType, instance_types};
use crate::model::{Autoscale, GPU_NAME, INSTANCE_TYPE, Model, NodeSpec, NodeTraits, Pool, ZONE};
use crate::read::{amounts, dist, taints};
use rustc_hash::FxHashSet;
use std::sync::Arc;

/// The rows of the file that `name` names, as they could be written in a scenario.
pub fn rows(name: &Node) -> Result<Node, Error> {
    let path = path_of(name);
    let source = Source::file(&path);
    let row = |found: InstanceType| {
        let at = Node {
            value: Value::Plain("".into()),
            place: Place { source: source.clone(), line: found.line, column: 0 },
        };
        let (text, number) = (
            |text: &str| at.holding(Value::Quoted(text.into())),
            |n: f64| at.holding(Value::Plain(n.to_string().into())),
        );
        let memory = Quantity::from_units((found.memory_bytes / MIB as f64) as i64 * MIB);
        let size = [("cpu", number(found.cpus)), ("memory", text(&memory.to_string()))];
        let more = [(GPU_NAME, Some(found.gpus).filter(|&gpus| gpus > 0.0)), ("pods", found.pods)];
        let given = |pairs: [(&'static str, Option<f64>); 2]| {
            pairs.into_iter().filter_map(|(key, value)| Some((key, number(value?)))).collect::<Vec<_>>()
        };
        let labels = at.map(found.labels.iter().map(|(key, value)| (&**key, text(value))));
        let keys = [
            ("name", text(&found.name)),
            ("capacity", at.map(size.into_iter().chain(given(more)))),
            ("labels", labels),
        ];
        at.map(keys.into_iter().chain(given([("costPerHour", found.price), ("spotCostPerHour", found.spot_price)])))
    };
    Ok(name.list(instance_types(&path)?.into_iter().map(row)))
}

pub fn add(field: &Field, has_autoscaler: bool, model: &mut Model) {
    field.only(&[
        "table",
        "max",
        "provision",
        "overhead",
        "zones",
        "labels",
        "taints",
        "gpuTaints",
        "spot",
        "failures",
    ]);
    if !has_autoscaler {
        field.invalid("needs an autoscaler to choose among them; add `cluster.autoscaler`");
    }
    if !field.get("table").exists() {
        field.get("table").missing("is required; name a CSV file with the columns name, cpu, memory and price");
    }
    let max = field.get("max").or(Int(0, NODES.get() as i64), 1000) as u32;
    let autoscale = Autoscale { min: 0, max, provision: dist(&field.get("provision")), idle: 0 };
    let spot = field.get("spot").section(|spot| {
        spot.only(&["every", "notice", "replace", "max"]);
        let max = spot.get("max").or(Int(0, NODES.get() as i64), max.into()) as u32;
        (interruptions(spot, Some(&autoscale)), Autoscale { max, ..autoscale.clone() })
    });
    let like = Pool {
        has_price: true,
        is_instance_type: true,
        failures: field.get("failures").section(failures),
        autoscale: Some(autoscale),
        ..Pool::default()
    };
    let (overhead, zones, labels) =
        (amounts(&field.get("overhead")), field.get("zones").texts(), field.get("labels").text_map());
    let (all_taints, gpu_taints) = (taints(&field.get("taints")), taints(&field.get("gpuTaints")));
    let (mut names, mut has_spot_prices) =
        (model.pools.iter().map(|pool| pool.name.clone()).collect::<FxHashSet<_>>(), false);
    for row in field.get("table").unlisted().items() {
        row.only(&["name", "capacity", "labels", "costPerHour", "spotCostPerHour"]);
        let name = row.get("name").need(Text);
        let mut traits = NodeTraits {
            allocatable: amounts(&row.get("capacity")),
            labels: labels.clone(),
            taints: all_taints.clone(),
            ..NodeTraits::default()
        };
        traits.allocatable.entry("pods".into()).or_insert(110);
        for (resource, size) in &mut traits.allocatable {
            *size = (*size - overhead.get(resource).unwrap_or(&0)).clamp(0, 1 << 50);
        }
        traits.labels.extend(row.get("labels").text_map().into_iter().chain([(INSTANCE_TYPE.into(), name.clone())]));
        if traits.allocatable.contains_key(GPU_NAME) {
            traits.taints.extend_from_slice(&gpu_taints);
        }
        let (price, spot_price) = (row.get("costPerHour").opt(WEIGHT), row.get("spotCostPerHour").opt(WEIGHT));
        has_spot_prices |= spot_price.is_some();
        let on_demand = price.map(|cost_per_hour| Pool { name: name.clone(), cost_per_hour, ..like.clone() });
        let on_spot = spot_price.zip(spot.clone()).map(|(cost_per_hour, (spot, autoscale))| Pool {
            name: format!("{name}-spot"),
            cost_per_hour,
            spot: Some(spot),
            autoscale: Some(autoscale),
            ..like.clone()
        });
        for pool in on_demand.into_iter().chain(on_spot) {
            if !names.insert(pool.name.clone()) {
                row.get("name")
                    .invalid(format!("makes a pool {}, and there is one already; rename either", quoted(&pool.name)));
            } else if (model.nodes.len() + zones.len()) as u64 >= NODES.get() {
                return field.invalid(format!("makes {}", NODES.refusal()));
            }
            add_pool(pool, &traits, &zones, model);
        }
    }
    match (has_spot_prices, spot.is_some()) {
        (true, false) => field.get("spot").warn("unused", "is not given, so the table's spot prices are not used; write how long a spot node lasts, as in {every: {exponential: {mean: 2d}}}"),
        (false, true) => field.get("spot").warn("unused", "has no effect, since the table has no column `spot price`"),
        _ => {}
    }
}

/// Lists one spare node for each zone. The autoscaler declares more like them when it needs them.
fn add_pool(pool: Pool, traits: &NodeTraits, zones: &[String], model: &mut Model) {
    for number in 0..zones.len().max(1) {
        let mut traits = traits.clone();
        traits.labels.extend(zones.get(number).map(|zone| (ZONE.into(), zone.clone())));
        let name = format!("{}-{number}", pool.name);
        model.nodes.push(NodeSpec { name, pool: model.pools.len(), traits: Arc::new(traits), spare: true });
    }
    model.pools.push(pool);
}
