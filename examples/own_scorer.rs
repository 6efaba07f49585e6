//! Benchmarks a scorer of your own beside the built-in ones.
//!
//!     cargo run --release --example own_scorer -- NODES PODS

use requeue_sim::{Candidate, Packing, Request, Scorer};

/// Prefers the node whose free CPU and free GPUs stay in the same proportion as its size, so that neither strands the
/// other; and among those, the fuller one.
struct KeepProportion;

impl Scorer for KeepProportion {
    fn score(&self, node: &Candidate, pod: &Request) -> u16 {
        let (free, size) = (node.free(), node.allocatable());
        let cpu_left = (free.cpu_milli - pod.cpu_milli) as f64 / size.cpu_milli.max(1) as f64;
        let gpu_left = (free.gpu_milli - pod.gpu_milli) as f64 / size.gpu_milli.max(1) as f64;
        let stranded = (gpu_left - cpu_left).max(0.0);
        (100.0 * (1.0 - stranded) + 50.0 * (1.0 - gpu_left)) as u16
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [nodes, pods] = &arguments[..] else { return Err("give a list of nodes and a list of pods".into()) };
    let packing = Packing::open(nodes, pods).map_err(|error| error.to_string())?;
    let packed = packing.policy("best-fit").policy("fgd").scorer("keep-proportion", KeepProportion).run()?;
    print!("{packed}");
    let ours = packed.metric("keep-proportion", "gpu_allocation")?;
    println!("Ours allocates {:.1}% to {:.1}% of the GPUs.", 100.0 * ours.low, 100.0 * ours.high);
    Ok(())
}
