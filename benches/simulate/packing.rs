//! `pack` on lists of the size and the kinds of Alibaba's 2023 trace.

use requeue_sim::Packing;

const NODES: usize = 1213;
const PODS: usize = 8152;

fn node(index: usize) -> String {
    let (cpu, gpus) = [(96_000, 8), (104_000, 2)][index % 2];
    format!("n{index},{cpu},393216,{gpus},G\n")
}

fn pod(index: usize) -> String {
    let (count, each) = [(0, 0), (1, 320), (1, 470), (1, 810), (1, 1000), (1, 1000), (1, 1000), (1, 1000)][index % 8];
    format!("p{index},{},{},{count},{each},\n", 3000 + 1000 * (index % 11), 8192 << (index % 3))
}

/// Gives what packs them once.
pub fn under(policy: &str) -> impl Fn() -> f64 + use<> {
    let folder = tempfile::tempdir().expect("a folder can be made");
    let nodes = format!("sn,cpu_milli,memory_mib,gpu,model\n{}", (0..NODES).map(node).collect::<String>());
    let pods =
        format!("name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n{}", (0..PODS).map(pod).collect::<String>());
    let [nodes, pods] = [("nodes.csv", nodes), ("pods.csv", pods)].map(|(name, text)| {
        std::fs::write(folder.path().join(name), text).expect("a file can be written");
        folder.path().join(name)
    });
    let packing = Packing::open(&nodes, &pods).expect("the lists are valid").policy(policy).replications(1);
    move || packing.run().map(|_| PODS as f64).expect("it runs")
}
