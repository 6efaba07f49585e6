//! What Spark requests for the container of a driver or an executor.

use crate::base::quantity::MIB;
use crate::base::text::quoted;
use crate::doc::Field;
use crate::doc::format::{Flag, Int, Quantity, Real, Text};
use crate::model::{Amounts, in_thousandths};

/// In mebibytes.
const USUAL_MEMORY: i64 = 1024;
const LEAST_OVERHEAD: i64 = 384;

/// The driver or the executors, with the keys of `sparkConf` that stand in for their own.
pub struct Role {
    pub name: &'static str,
    cores: &'static str,
    core_request: &'static str,
    core_limit: &'static str,
    memory: &'static str,
    overhead: &'static str,
    overhead_factor: &'static str,
}

macro_rules! role {
    ($name:literal) => {
        Role {
            name: $name,
            cores: concat!("spark.", $name, ".cores"),
            core_request: concat!("spark.kubernetes.", $name, ".request.cores"),
            core_limit: concat!("spark.kubernetes.", $name, ".limit.cores"),
            memory: concat!("spark.", $name, ".memory"),
            overhead: concat!("spark.", $name, ".memoryOverhead"),
            overhead_factor: concat!("spark.", $name, ".memoryOverheadFactor"),
        }
    };
}

pub const DRIVER: Role = role!("driver");
pub const EXECUTOR: Role = role!("executor");

/// The operator's own field if it is written, and else this key of the application's `sparkConf`.
pub fn or_conf<'a>(own: Field<'a>, spec: &Field<'a>, key: &'static str) -> Field<'a> {
    if own.exists() { own } else { spec.get("sparkConf").get(key) }
}

/// A size as Java spells it, in mebibytes. A bare number has `bare` bytes for its unit.
fn mebibytes(field: &Field, bare: i64) -> Option<i64> {
    let text = field.opt(Text)?.to_lowercase();
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = ["b", "k", "m", "g", "t", "p"]
        .iter()
        .position(|known| unit.strip_suffix('b').unwrap_or(unit) == *known || unit == *known);
    let unit = if unit.is_empty() { Some(bare) } else { power.map(|power| 1 << (10 * power)) };
    let bytes = digits.parse::<i64>().ok().zip(unit).and_then(|(count, unit)| count.checked_mul(unit));
    if bytes.is_none_or(|bytes| bytes > 1 << 50) {
        field.invalid(format!("{} is not a size as Spark reads it; write one such as 512m or 4g", quoted(&text)));
    }
    Some(bytes?.min(1 << 50) / MIB)
}

/// The requests and the limits. `spec` is the application's.
pub fn of(role: &Role, spec: &Field) -> (Amounts, Amounts) {
    let (own, conf) = (spec.get(role.name), spec.get("sparkConf"));
    let setting = |key, stand_in| or_conf(own.get(key), spec, stand_in);
    let cores = setting("cores", role.cores).or(Int(1, 1 << 20), 1);
    let cpu = setting("coreRequest", role.core_request).opt(Quantity).map_or(1000 * cores, |cpu| cpu.milli());
    let language = spec.get("type").or(Text, "Scala".into());
    let shared_factor = or_conf(spec.get("memoryOverheadFactor"), spec, "spark.kubernetes.memoryOverheadFactor");
    let factor = [conf.get(role.overhead_factor), shared_factor].iter().find_map(|field| field.opt(Real(0.0, 100.0)));
    let factor = factor.unwrap_or(if ["Python", "R"].contains(&&*language) { 0.4 } else { 0.1 });
    let heap = mebibytes(&setting("memory", role.memory), MIB).unwrap_or(USUAL_MEMORY);
    let overhead = mebibytes(&setting("memoryOverhead", role.overhead), MIB);
    let mut memory = heap + overhead.unwrap_or(LEAST_OVERHEAD.max((heap as f64 * factor) as i64));
    if role.name == EXECUTOR.name {
        let python = mebibytes(&conf.get("spark.executor.pyspark.memory"), MIB).filter(|_| language == "Python");
        let is_off_heap = conf.get("spark.memory.offHeap.enabled").or(Flag, false);
        memory += python.unwrap_or(0)
            + mebibytes(&conf.get("spark.memory.offHeap.size"), 1).filter(|_| is_off_heap).unwrap_or(0);
    }
    let mut requests = Amounts::from([("cpu".into(), cpu), ("memory".into(), memory * MIB)]);
    let device = own.at("gpu.name").opt(Text).zip(own.at("gpu.quantity").opt(Int(0, 1 << 20)));
    requests.extend(device.map(|(name, count)| (name.clone(), count * if in_thousandths(&name) { 1000 } else { 1 })));
    let mut limits = requests.clone();
    limits.remove("cpu");
    limits.extend(setting("coreLimit", role.core_limit).opt(Quantity).map(|cpu| ("cpu".into(), cpu.milli())));
    (requests, limits)
}

/// How far these `requests` exceed those that Kueue works out, from the role's own keys and with no overhead.
pub fn undeclared(role: &Role, spec: &Field, requests: &Amounts) -> Amounts {
    let own = spec.get(role.name);
    let cpu = own.get("coreRequest").opt(Quantity).or_else(|| own.get("coreLimit").opt(Quantity));
    let memory = mebibytes(&own.get("memory"), MIB);
    let declared = [("cpu", cpu.map_or(0, |cpu| cpu.milli())), ("memory", memory.unwrap_or(0) * MIB)];
    declared.into_iter().map(|(name, amount)| (name.into(), requests[name] - amount)).collect()
}
