# Which kube-scheduler scoring keeps whole GPU nodes free?
#
# Most jobs want one GPU, and a few want all eight of a node. The default scoring spreads the small jobs over every
# node, so that the large ones wait although many GPUs are idle. Scoring that packs leaves whole nodes for them.
apiVersion: requeue-sim/v1
kind: Scenario
description: Which scheduler scoring gives the shortest waits?
horizon: 10d
warmup: 1d
replications: 32
cluster:
  pools:
    gpu:  # p4d.24xlarge, at its on-demand price
      count: 24
      allocatable: {cpu: 96, memory: 1152Gi, nvidia.com/gpu: 8}
      costPerHour: 21.96
scheduler:
  kube:
    config:
      apiVersion: kubescheduler.config.k8s.io/v1
      kind: KubeSchedulerConfiguration
      profiles:
        - pluginConfig:
            - name: NodeResourcesFit
              args:
                scoringStrategy:
                  type: LeastAllocated
                  resources:
                    - {name: cpu, weight: 1}
                    - {name: memory, weight: 1}
                    - {name: nvidia.com/gpu, weight: 3}
                  requestedToCapacityRatio:  # fills a node half way, and then prefers another
                    shape:
                      - {utilization: 0, score: 0}
                      - {utilization: 50, score: 10}
                      - {utilization: 100, score: 1}
workloads:
  notebooks:
    pods: {requests: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 1}}
    arrivals: {perHour: 22}
    runtime: {lognormal: {p50: 2h, p95: 8h}}
  tuning:
    pods: {requests: {cpu: 24, memory: 256Gi, nvidia.com/gpu: 2}}
    arrivals: {perHour: 8}
    runtime: {lognormal: {p50: 1h, p95: 5h}}
  training:
    pods: {requests: {cpu: 90, memory: 1Ti, nvidia.com/gpu: 8}}
    arrivals: {perHour: 2}
    runtime: {lognormal: {p50: 2h, p95: 8h}}
sweep:
  scoringStrategy.type: [LeastAllocated, MostAllocated, RequestedToCapacityRatio]
