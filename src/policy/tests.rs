//! The cache makes the choices of the plain scan.

use crate::base::one_of;
use crate::base::random::{Key, Stream};
use crate::cluster::{Nodes, Presence, World};
use crate::input::Scenario;
use crate::model::NodeSpec;
use proptest::prelude::*;
use serde_json::{Value, json};

fn pod(draws: &mut Stream, app: usize) -> Value {
    let selector = json!({"matchLabels": {"app": format!("app{}", draws.below(3))}});
    let key = one_of(draws, json!(["kubernetes.io/hostname", "topology.kubernetes.io/zone"]));
    let (term, when) = (
        json!({"topologyKey": key, "labelSelector": selector}),
        one_of(draws, json!(["DoNotSchedule", "ScheduleAnyway"])),
    );
    let preference = json!({"weight": 30, "preference": {"matchExpressions": [{"key": "size", "operator": "In", "values": ["small"]}]}});
    let spread = |key: &str, when: &Value| json!({"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": when, "labelSelector": selector});
    let mut spec = one_of(
        draws,
        json!([
            {}, {}, {}, {"nodeSelector": {"size": "large"}}, {"tolerations": [{"operator": "Exists"}]},
            {"topologySpreadConstraints": [{"topologyKey": key, "maxSkew": 2, "whenUnsatisfiable": when, "labelSelector": selector}]},
            {"topologySpreadConstraints": [spread("kubernetes.io/hostname", &json!("ScheduleAnyway")), spread("topology.kubernetes.io/zone", &when)]},
            {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}}},
            {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}},
            {"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 9, "podAffinityTerm": term}]}}},
        ]),
    );
    let requests = json!({"cpu": format!("{}m", draws.below(9000)), "memory": draws.below(40 << 30), "nvidia.com/gpu": one_of(draws, json!([0, 0, 0, 0.3, 1, 2]))});
    spec["containers"] =
        json!([{"name": "app", "image": format!("image:{}", app % 2), "resources": {"requests": requests}}]);
    spec["initContainers"] = one_of(draws, json!([[], [{"name": "first", "image": "first:1"}]]));
    let manifest = json!({"kind": "Pod", "metadata": {"labels": {"app": format!("app{}", app % 3)}}, "spec": spec});
    let round = json!({"cpu": 1 + draws.below(4), "memory": format!("{}Gi", 4 << draws.below(3))});
    let pod = json!({"manifest": manifest, "startup": {"imagePull": {"size": "3Gi"}}});
    one_of(draws, json!([pod, pod, pod, pod, {"pods": {"requests": requests}}, {"pods": {"requests": round}}]))
}

fn scenario(draws: &mut Stream) -> Scenario {
    let shape =
        json!([{"utilization": 10, "score": 2}, {"utilization": 60, "score": 10}, {"utilization": 90, "score": 0}]);
    let strategy = json!({
        "type": one_of(draws, json!(["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"])),
        "resources": [{"name": "cpu", "weight": 3}, {"name": "memory"}, {"name": "nvidia.com/gpu", "weight": 5}],
        "requestedToCapacityRatio": {"shape": shape},
    });
    let profile = json!({"pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}}]});
    let (config, ties) = (
        json!({"percentageOfNodesToScore": one_of(draws, json!([0, 10, 100, 100])), "profiles": [profile]}),
        one_of(draws, json!(["fixed", "random"])),
    );
    let gpu = json!({"gpu": {"policy": one_of(draws, crate::study::pack::policies().collect()), "ties": ties}});
    let gang = one_of(draws, json!(["volcano", "volcano-binpack", "kai", "kai-spread"]));
    let kube = json!({"kube": {"config": config, "ties": ties}});
    let taints = one_of(
        draws,
        json!([[], [], [{"key": "a", "effect": "PreferNoSchedule"}], [{"key": "a", "effect": "NoSchedule"}]]),
    );
    let pools = json!({
        "large": {"count": 1 + draws.below(200), "allocatable": {"cpu": 32, "memory": "128Gi", "nvidia.com/gpu": 4}, "labels": {"size": "large"}, "zones": ["a", "b", "c"]},
        "small": {"count": draws.below(100), "allocatable": {"cpu": "7910m", "memory": "29985240Ki", "pods": 3}, "labels": {"size": "small"}, "taints": taints},
    });
    let workloads: Value = (0..1 + draws.below(16)).map(|app| (format!("app{app}"), pod(draws, app))).collect();
    let scheduler = one_of(draws, json!([kube, kube, gpu, gang, gang]));
    Scenario::parse(&json!({"cluster": {"pools": pools}, "scheduler": scheduler, "workloads": workloads}).to_string())
        .unwrap()
}

/// Nodes of very unlike sizes, and more shapes than a cached row helps with. Some requests are round shares of a node.
fn many_shapes(draws: &mut Stream) -> Scenario {
    let version = one_of(draws, json!(["v1.34.0", "v1.36.0"]));
    let node = |index: usize| {
        let cpus = one_of(draws, json!([2, 16, 50, 64, 192])).as_i64().unwrap();
        let size = json!({"cpu": cpus, "memory": (cpus << 30) << draws.below(3), "pods": 110});
        json!({"kind": "Node", "metadata": {"name": format!("n{index}")}, "status": {"allocatable": size, "nodeInfo": {"kubeletVersion": version}}})
    };
    let nodes: Value = (0..70).map(node).collect();
    let workload = |app: usize| {
        let cpu = [500 << draws.below(7), draws.below(20_000)][app % 2];
        let memory = [(1 << 30 << draws.below(7)) + app / 50, draws.below(64 << 30)][app % 2];
        (format!("app{app}"), json!({"pods": {"requests": {"cpu": format!("{cpu}m"), "memory": memory}}}))
    };
    let workloads: Value = (0..100).map(workload).collect();
    let resources = json!([{"name": "cpu", "weight": 1 + draws.below(7)}, {"name": "memory"}]);
    let strategy = json!({"type": one_of(draws, json!(["LeastAllocated", "MostAllocated"])), "resources": resources});
    let profile = json!({"pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": strategy}}]});
    let scheduler = json!({"kube": {"config": {"profiles": [profile]}}});
    Scenario::parse(&json!({"cluster": {"nodes": nodes}, "scheduler": scheduler, "workloads": workloads}).to_string())
        .unwrap()
}

proptest! {
    #![proptest_config(crate::base::seeded(10))]

    #[test]
    fn shapes_that_come_seldom_get_the_node_of_the_plain_scan(seed: u64) {
        let (key, mut draws) = (Key::of_replication(seed, 0), Key::of_replication(seed, 1).stream());
        let simulation = many_shapes(&mut draws).build().unwrap().simulation;
        let (model, mut placed) = (&simulation.model, Vec::new());
        let mut nodes = Nodes::new(model, false);
        let mut placers = [(); 2].map(|()| simulation.schedulers[0].placer(model, key));
        for _ in 0..500 {
            let shape = draws.below(model.catalog.shapes.len()) as u32;
            let spot = placers[0].pick(&nodes, shape);
            prop_assert_eq!(spot, placers[1].scan(&nodes, shape).spot);
            spot.inspect(|&spot| nodes.hold(spot, model.shape(shape))).inspect(|&spot| placed.push((spot, shape)));
            if !placed.is_empty() && draws.below(3) == 0 {
                let (spot, shape) = placed.swap_remove(draws.below(placed.len()));
                nodes.release(spot, model.shape(shape));
            }
        }
    }
}

proptest! {
    #![proptest_config(crate::base::seeded(24))]

    #[test]
    fn the_cache_picks_what_the_plain_scan_picks(seed: u64) {
        let (key, mut draws) = (Key::of_replication(seed, 0), Key::of_replication(seed, 1).stream());
        let simulation = scenario(&mut draws).build().unwrap().simulation;
        let (model, mut placed) = (&simulation.model, Vec::new());
        let mut world = World::new(Nodes::new(model, simulation.tells_devices_apart()), key);
        let mut placers = [(); 2].map(|()| simulation.schedulers[0].placer(model, key));
        for _ in 0..400 {
            let (shape, node) = (draws.below(model.catalog.shapes.len()) as u32, draws.below(world.nodes.len()) as u32);
            if draws.below(10) == 0 {
                let new = world.declare_node(NodeSpec { name: format!("new-{}", world.nodes.len()), ..world.nodes.spec(node).clone() });
                placers.iter_mut().for_each(|placer| placer.extend(&world.nodes, new));
                world.nodes.update(new, |state| state.presence = Presence::Present);
                placers.iter_mut().for_each(|placer| placer.count_node(new, 1));
            }
            let nodes = &mut world.nodes;
            match draws.below(20) {
                0 => nodes.update(node, |state| state.unreachable = !state.unreachable),
                1 | 2 => nodes.set_image(draws.below(model.catalog.images.len()) as u32, node, true),
                3 => for _ in 0..draws.below(40).min(placed.len()) {
                    let (spot, shape) = placed.swap_remove(draws.below(placed.len()));
                    nodes.release(spot, model.shape(shape));
                    placers.iter_mut().for_each(|placer| placer.count(shape, spot.node, -1));
                },
                _ => {
                    let spot = placers[0].pick(nodes, shape);
                    prop_assert_eq!(spot, placers[1].scan(nodes, shape).spot);
                    if let Some(spot) = spot {
                        nodes.hold(spot, model.shape(shape));
                        placers.iter_mut().for_each(|placer| placer.count(shape, spot.node, 1));
                        placed.push((spot, shape));
                    }
                }
            }
        }
    }
}
