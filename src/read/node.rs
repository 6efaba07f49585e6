//! A Node object.

use super::{amounts, taints};
use crate::doc::Field;
use crate::doc::format::{Flag, Int, Text};
use crate::model::NodeTraits;

/// Its name, and all else about it.
pub fn node(object: &Field) -> (String, NodeTraits) {
    let status = object.get("status");
    let sizes = if status.get("allocatable").exists() { status.get("allocatable") } else { status.get("capacity") };
    if !sizes.exists() {
        status.get("allocatable").warn("missing-section", "is missing, so nothing fits this node");
    }
    let mut allocatable = amounts(&sizes);
    allocatable.entry("pods".into()).or_insert(110);
    let mut images = Vec::new();
    for image in status.get("images").items() {
        let bytes = image.get("sizeBytes").or(Int(0, 1 << 50), 0);
        images.extend(image.get("names").texts().into_iter().map(|name| (name, bytes)));
    }
    let traits = NodeTraits {
        allocatable,
        labels: object.at("metadata.labels").text_map(),
        taints: taints(&object.at("spec.taints")),
        cordoned: object.at("spec.unschedulable").or(Flag, false),
        minor_version: status
            .at("nodeInfo.kubeletVersion")
            .text()
            .split('.')
            .nth(1)
            .and_then(|minor| minor.parse().ok())
            .unwrap_or(0),
        unusable: false,
        images,
    };
    (object.at("metadata.name").need(Text), traits)
}
