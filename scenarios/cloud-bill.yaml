# What do Karpenter's consolidation and spot nodes do to the bill of a GPU cluster?
#
# Experiments come in sweeps, and Karpenter packs a sweep onto nodes with four GPUs. As the short runs end, its default
# policy moves the others to cheaper nodes. They have no checkpoint, so they start over, and the saving is paid for in
# lost work. `WhenEmpty` leaves them alone and pays for idle GPUs instead. With checkpoints, moving a run costs little,
# and neither does losing a spot node.
#
# The on-demand prices are those of AWS in us-east-1 in July 2026. The spot prices and lives are examples.
apiVersion: requeue-sim/v1
kind: Scenario
description: Which way of buying and packing GPU nodes makes a useful GPU hour cheapest?
goal: cost_per_useful_gpu_hour
horizon: 4d
replications: 12
cluster:
  instanceTypes:
    table:
      - {name: g5.xlarge, capacity: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 1}, costPerHour: 1.006, spotCostPerHour: 0.45}
      - {name: g5.12xlarge, capacity: {cpu: 48, memory: 192Gi, nvidia.com/gpu: 4}, costPerHour: 5.672, spotCostPerHour: 2.5}
    provision: {lognormal: {p50: 100s, p95: 4m}}
    spot: {every: {exponential: {mean: 12h}}, notice: 2m}
  autoscaler:
    karpenter:
      nodePools:
        apiVersion: karpenter.sh/v1
        kind: NodePool
        metadata: {name: gpu}
        spec:
          template:
            spec:
              requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
          disruption:
            consolidationPolicy: WhenEmptyOrUnderutilized
            consolidateAfter: 1m
            budgets: [{nodes: 20%}]
workloads:
  experiment:
    pods: {requests: {cpu: 3, memory: 12Gi, nvidia.com/gpu: 1}}
    arrivals: {perHour: 6, burst: 4, daily: [1, 1, 1, 1, 1, 1, 1, 2, 4, 5, 5, 5, 4, 5, 5, 5, 5, 4, 3, 2, 2, 1, 1, 1]}
    runtime: {lognormal: {p50: 90m, p95: 6h}}
    startup:
      imagePull: {time: {lognormal: {p50: 3m, p95: 6m}}}
variants:
  default policy: {}
  when empty: {consolidationPolicy: WhenEmpty}
  checkpoints: {checkpoint: {every: 15m, cost: 10s, restore: 1m}}
  spot: {requirements.0.values: [spot, on-demand]}
  spot and checkpoints: {requirements.0.values: [spot, on-demand], checkpoint: {every: 15m, cost: 10s, restore: 1m}}
