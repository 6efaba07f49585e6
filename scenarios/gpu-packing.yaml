# Which policy strands the fewest GPUs when pods share them?
#
# Many pods want only part of a GPU. Put them in the wrong places, and the cluster is left with scraps of GPUs, or with
# GPUs beside no free CPU, while others wait. The mix follows Alibaba's 2023 trace (13% of pods with no GPU, 38% with
# part of one, 48% with one, 1% with more), with made-up sizes. `requeue-sim pack` asks the same without a clock.
apiVersion: requeue-sim/v1
kind: Scenario
description: Which GPU packing policy gives the shortest waits?
horizon: 3d
warmup: 12h
replications: 12
cluster:
  pools:
    large: {count: 24, allocatable: {cpu: 96, memory: 384Gi, nvidia.com/gpu: 8}, costPerHour: 21.96}
    small: {count: 16, allocatable: {cpu: 64, memory: 256Gi, nvidia.com/gpu: 2}, costPerHour: 5.67}
scheduler:
  gpu: {policy: fgd, ties: fixed}
workloads:
  cpu-only:
    pods: {requests: {cpu: 20, memory: 64Gi}}
    arrivals: {perHour: 22}
    runtime: &runtime {lognormal: {p50: 1h, p95: 4h}}
  small-share:
    pods: {requests: {cpu: 3, memory: 12Gi, nvidia.com/gpu: 0.32}}
    arrivals: {perHour: 22}
    runtime: *runtime
  half-share:
    pods: {requests: {cpu: 6, memory: 20Gi, nvidia.com/gpu: 0.47}}
    arrivals: {perHour: 22}
    runtime: *runtime
  large-share:
    pods: {requests: {cpu: 4, memory: 16Gi, nvidia.com/gpu: 0.65}}
    arrivals: {perHour: 22}
    runtime: *runtime
  one-gpu:
    pods: {requests: {cpu: 12, memory: 44Gi, nvidia.com/gpu: 1}}
    arrivals: {perHour: 98}
    runtime: *runtime
  four-gpus:
    pods: {requests: {cpu: 32, memory: 128Gi, nvidia.com/gpu: 4}}
    arrivals: {perHour: 2}
    runtime: *runtime
sweep:
  policy: [random, dot-prod, gpu-clustering, gpu-packing, best-fit, fgd]
