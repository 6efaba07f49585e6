# Which scheduler suits a GPU cluster that runs notebooks beside distributed training?
#
# kube-scheduler places pods one by one, so half a training job can hold nodes while it waits for the rest. The gang
# schedulers place a job whole or not at all. But they keep no node for one that does not fit, so small jobs pass it,
# and whether a node ever empties depends on how they score nodes. KAI also moves running jobs to empty one.
apiVersion: requeue-sim/v1
kind: Scenario
description: Which scheduler gives the shortest waits on the same jobs?
goal: wait_mean_s
horizon: 7d
warmup: 1d
replications: 20
cluster:
  pools:
    gpu:
      count: 24
      allocatable: {cpu: 96, memory: 1152Gi, nvidia.com/gpu: 8}
workloads:
  notebooks:
    pods: {requests: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 1}}
    arrivals: {perHour: 14}
    runtime: {lognormal: {p50: 2h, p95: 8h}}
  tuning:
    pods: {count: 2, requests: {cpu: 16, memory: 192Gi, nvidia.com/gpu: 2}}
    arrivals: {perHour: 3}
    runtime: {lognormal: {p50: 1h, p95: 5h}}
    checkpoint: {every: 30m, cost: 20s, restore: 2m}
  finetuning:
    pods: {requests: {cpu: 80, memory: 1Ti, nvidia.com/gpu: 8}}
    arrivals: {perHour: 1}
    runtime: {lognormal: {p50: 2h, p95: 8h}}
    checkpoint: {every: 30m, cost: 20s, restore: 2m}
  training:
    pods: {count: 4, requests: {cpu: 80, memory: 1Ti, nvidia.com/gpu: 8}}
    arrivals: {perHour: 0.3}
    runtime: {lognormal: {p50: 3h, p95: 10h}}
    checkpoint: {every: 30m, cost: 20s, restore: 2m}
sweep:
  scheduler: [kube, coscheduling, volcano, volcano-binpack, kai]
