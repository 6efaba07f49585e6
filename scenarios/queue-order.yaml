# Should small jobs be allowed to pass a large one?
#
# Under BestEffortFIFO they do, which keeps the GPUs busy and can starve the large gangs. Under StrictFIFO a gang that
# does not fit holds up everything behind it. The report's table of each workload shows who pays.
apiVersion: requeue-sim/v1
kind: Scenario
description: How does the queueing strategy share the wait between small and large gangs?
horizon: 28d
warmup: 2d
replications: 32
cluster:
  pools:
    gpu: {count: 32, allocatable: {cpu: 96, memory: 1152Gi, nvidia.com/gpu: 8}, costPerHour: 21.96}
controllers:
  kueue:
    version: v0.19
    queues:
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: a100}}
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: ClusterQueue
        metadata: {name: research}
        spec:
          namespaceSelector: {}
          queueingStrategy: BestEffortFIFO
          resourceGroups:
            - coveredResources: [nvidia.com/gpu]
              flavors:
                - name: a100
                  resources:
                    - {name: nvidia.com/gpu, nominalQuota: 256}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: default}, spec: {clusterQueue: research}}
workloads:
  one-node:
    pods: {count: 1, requests: {nvidia.com/gpu: 8}}
    arrivals: {perHour: 5}
    runtime: &runtime {lognormal: {p50: 90m, p95: 5h}}
  four-nodes:
    pods: {count: 4, requests: {nvidia.com/gpu: 8}}
    arrivals: {perHour: 0.8}
    runtime: *runtime
  sixteen-nodes:
    pods: {count: 16, requests: {nvidia.com/gpu: 8}}
    arrivals: {perHour: 0.15}
    runtime: *runtime
sweep:
  queueingStrategy: [BestEffortFIFO, StrictFIFO]
