//! Dynamic resource allocation, as far as it deals in whole devices. These are counted as the extended resource that
//! their vendor's device plugin would offer.

use super::{name_of, namespace_of};
use crate::base::text::quoted;
use crate::doc::Field;
use crate::doc::format::{Flag, Int, Text};
use crate::model::{Amounts, GPU_NAME, WHOLE_GPU, in_thousandths};
use rustc_hash::FxHashMap;

/// The device classes of the common drivers, which are also those drivers' names.
const CLASSES: [(&str, &str); 7] = [
    ("gpu.nvidia.com", GPU_NAME),
    ("gpu.amd.com", "amd.com/gpu"),
    ("gpu.intel.com", "gpu.intel.com/i915"),
    ("gaudi.intel.com", "habana.ai/gaudi"),
    ("tpu.google.com", "google.com/tpu"),
    ("neuron.aws.com", "aws.amazon.com/neuron"),
    ("gpu.example.com", "example.com/gpu"),
];

pub fn resource_of_class(class: &str) -> Option<&'static str> {
    CLASSES.iter().find(|known| known.0 == class).map(|known| known.1)
}

fn add(amounts: &mut Amounts, resource: &str, devices: i64) {
    *amounts.entry(resource.into()).or_default() += devices * if in_thousandths(resource) { WHOLE_GPU } else { 1 };
}

/// A ResourceClaim, or a template for one.
struct Claim {
    namespace: Option<String>,
    /// What it asks for, or why that is not a number of whole devices.
    devices: Result<Amounts, String>,
}

#[derive(Default)]
pub struct Devices {
    /// By whether they are templates, and by name.
    claims: FxHashMap<(bool, String), Vec<Claim>>,
    /// By node, what ResourceSlices offer.
    pub on_nodes: FxHashMap<String, Amounts>,
}

impl Devices {
    pub fn read(objects: &[Field]) -> Self {
        let of_kind = |kind: &'static str| objects.iter().filter(move |object| object.kind() == kind);
        let named = |class: &Field| Some((name_of(class), class.at("spec.extendedResourceName").opt(Text)?));
        let classes: FxHashMap<String, String> = of_kind("DeviceClass").filter_map(named).collect();
        let resource_of =
            |class: &str| classes.get(class).map(String::as_str).or(resource_of_class(class)).map(String::from);
        let mut found = Self::default();
        for (kind, path) in [("ResourceClaimTemplate", "spec.spec.devices"), ("ResourceClaim", "spec.devices")] {
            for object in of_kind(kind) {
                let claim =
                    Claim { namespace: namespace_of(object), devices: requested(&object.at(path), &resource_of) };
                found.claims.entry((kind != "ResourceClaim", name_of(object))).or_default().push(claim);
            }
        }
        for slice in of_kind("ResourceSlice") {
            slice.unlisted().visit(|slice| {
                let (node, driver) = (slice.at("spec.nodeName").text(), slice.at("spec.driver").text());
                if let Some(resource) = resource_of(&driver) {
                    let whole = slice.at("spec.devices").items().into_iter().filter(is_whole).count();
                    add(found.on_nodes.entry(node).or_default(), &resource, whole as i64);
                }
            });
        }
        found
    }

    /// The devices that a pod with this `spec` claims.
    pub fn claimed(&self, spec: &Field, namespace: Option<&str>) -> Amounts {
        let mut total = Amounts::new();
        for item in spec.get("resourceClaims").items() {
            let template = item.get("resourceClaimTemplateName").opt(Text);
            let key = (template.is_some(), template.unwrap_or_else(|| item.get("resourceClaimName").text()));
            let is_near = |claim: &&Claim| claim.namespace.as_deref().zip(namespace).is_none_or(|(a, b)| a == b);
            let claim = self.claims.get(&key).and_then(|claims| claims.iter().find(is_near));
            let why = match claim.map(|claim| &claim.devices) {
                // A template's pods would all share the devices of a claim that it names.
                Some(Ok(_)) if !key.0 && !spec.has_beside("kind") => "is shared by all the pods",
                Some(Ok(devices)) => {
                    devices.iter().for_each(|(name, amount)| *total.entry(name.clone()).or_default() += amount);
                    continue;
                }
                Some(Err(why)) => why,
                None => "is not under cluster.objects",
            };
            let consequence = format!("{} {why}, so the pods are placed as if they did not claim it", quoted(&key.1));
            spec.not_simulated("resourceClaims", &consequence);
        }
        total
    }
}

/// NVIDIA's driver also lists each way to slice a GPU or to pass it through.
fn is_whole(device: &Field) -> bool {
    let kind =
        ["attributes.type.string", "basic.attributes.type.string"].iter().find_map(|path| device.at(path).opt(Text));
    kind.is_none_or(|kind| !kind.contains("mig") && !kind.contains("partition") && kind != "vfio")
}

fn requested(devices: &Field, resource_of: &dyn Fn(&str) -> Option<String>) -> Result<Amounts, String> {
    let mut amounts = Amounts::new();
    for request in devices.get("requests").items() {
        // Before resource.k8s.io/v1beta2 these keys stood in the request itself.
        let exact = if request.get("exactly").exists() { request.get("exactly") } else { request.clone() };
        let is_written = |key| exact.get(key).exists();
        if let Some(key) = ["firstAvailable", "selectors", "capacity"].into_iter().find(|key| is_written(*key)) {
            return Err(format!("has `{key}`"));
        } else if exact.get("allocationMode").text() == "All" {
            return Err("asks for all devices".into());
        } else if exact.get("adminAccess").or(Flag, false) {
            continue;
        }
        let class = exact.get("deviceClassName").text();
        let resource = resource_of(&class).ok_or_else(|| format!("asks for the device class {}", quoted(&class)))?;
        add(&mut amounts, &resource, exact.get("count").or(Int(1, 1024), 1));
    }
    if devices.get("constraints").exists() { Err("has `constraints`".into()) } else { Ok(amounts) }
}
