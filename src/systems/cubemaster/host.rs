//! A node and a request as CubeMaster sees them. CPU is in thousandths and memory in MiB.

use crate::base::quantity::MIB;
use crate::doc::Field;
use crate::doc::format::{Flag, NUMBER, Quantity, Text};
use crate::model::{CPU, MEMORY, Model, NodeId, PODS, Shape};

pub const DEFAULT_TYPE: &str = "cubebox";

/// What a node's report carries.
#[derive(Clone, Copy, Default)]
pub struct Load {
    pub cpu: f64,
    pub memory: f64,
    pub sandboxes: f64,
}

impl Load {
    pub fn add(&mut self, [cpu, memory]: [f64; 2], count: i32) {
        let count = f64::from(count);
        *self = Self {
            cpu: self.cpu + count * cpu,
            memory: self.memory + count * memory,
            sandboxes: self.sandboxes + count,
        };
    }
}

#[derive(Clone, Default)]
pub struct Host {
    pub name: String,
    pub instance_type: String,
    pub cluster_label: String,
    /// With none, it holds every template.
    pub templates: Option<Vec<String>>,
    pub quota_cpu: f64,
    pub quota_memory: f64,
    pub cores: f64,
    pub memory_total: f64,
    pub most_sandboxes: f64,
    pub create_limit: f64,
    pub load: Load,
    /// From all masters, as reported, and from this master now.
    pub creates: f64,
    pub local_creates: f64,
    pub cpu_util: f64,
    pub cpu_load: f64,
    pub memory_usage: f64,
    /// Percent full: data, storage and system.
    pub disks: [f64; 3],
    pub report_age_s: f64,
    pub healthy: bool,
    /// The multi-factor score as last computed.
    pub background: f64,
}

impl Host {
    pub fn read(field: &Field) -> Self {
        const NUMBERS: [&str; 18] = [
            "quota_cpu",
            "quota_mem_mb",
            "cpu_total",
            "mem_total_mb",
            "max_mvm_num",
            "create_concurrent_num",
            "quota_cpu_usage",
            "quota_mem_usage",
            "mvm_num",
            "realtime_create_num",
            "local_create_num",
            "cpu_util",
            "cpu_load",
            "mem_usage",
            "data_disk_usage",
            "storage_disk_usage",
            "sys_disk_usage",
            "metric_age_s",
        ];
        field.only(
            &[&NUMBERS[..], &["kind", "name", "instance_type", "cluster_label", "templates", "healthy"]].concat(),
        );
        let [
            quota_cpu,
            quota_memory,
            cores,
            memory_total,
            most_sandboxes,
            create_limit,
            cpu,
            memory,
            sandboxes,
            rest @ ..,
        ] = NUMBERS.map(|key| field.get(key).or(NUMBER, 0.0));
        let [creates, local_creates, cpu_util, cpu_load, memory_usage, disks @ .., report_age_s] = rest;
        Self {
            name: field.get("name").need(Text),
            instance_type: field.get("instance_type").or(Text, DEFAULT_TYPE.into()),
            cluster_label: field.get("cluster_label").text(),
            templates: Some(field.get("templates").texts()),
            healthy: field.get("healthy").or(Flag, true),
            load: Load { cpu, memory, sandboxes },
            background: 0.0,
            quota_cpu,
            quota_memory,
            cores,
            memory_total,
            most_sandboxes,
            create_limit,
            creates,
            local_creates,
            cpu_util,
            cpu_load,
            memory_usage,
            disks,
            report_age_s,
        }
    }

    /// A stock node, which offers its CPU and memory times these factors and reports those as its totals.
    pub fn of_node(model: &Model, id: NodeId, [cpu_factor, memory_factor]: [f64; 2]) -> Self {
        let (node, size, held) = (&model.nodes[id as usize], model.allocatable(id), model.catalog.resident_load(id));
        let (quota_cpu, quota_memory) =
            ((size[CPU] as f64 * cpu_factor).floor(), ((size[MEMORY] / MIB) as f64 * memory_factor).ceil());
        Self {
            name: node.name.clone(),
            instance_type: node.label("instance_type").unwrap_or(DEFAULT_TYPE).into(),
            cluster_label: node.label("cluster_label").unwrap_or_default().into(),
            quota_cpu,
            quota_memory,
            cores: quota_cpu / 1000.0,
            memory_total: quota_memory,
            most_sandboxes: (quota_memory / 512.0).floor(),
            load: Load { cpu: held[CPU] as f64, memory: (held[MEMORY] / MIB) as f64, sandboxes: held[PODS] as f64 },
            healthy: !node.spare && !node.traits.cordoned,
            ..Self::default()
        }
    }
}

pub struct Request {
    pub cpu: f64,
    pub memory: f64,
    pub instance_type: String,
    pub template: Option<String>,
}

impl Request {
    pub fn read(field: &Field) -> Self {
        field.only(&["apiVersion", "kind", "name", "cpu", "memory", "template_id", "instance_type", "failed_nodes"]);
        Self {
            cpu: field.get("cpu").need(Quantity).milli() as f64,
            memory: (field.get("memory").need(Quantity).units() / MIB) as f64,
            instance_type: field.get("instance_type").or(Text, DEFAULT_TYPE.into()),
            template: field.get("template_id").opt(Text).filter(|template| !template.is_empty()),
        }
    }

    pub fn of_shape(shape: &Shape) -> Self {
        let label = |key| shape.spec.labels.get(key).cloned();
        let instance_type = label("instance_type").unwrap_or_else(|| DEFAULT_TYPE.into());
        Self {
            cpu: shape.request[CPU] as f64,
            memory: (shape.request[MEMORY] / MIB) as f64,
            instance_type,
            template: label("template_id"),
        }
    }
}
