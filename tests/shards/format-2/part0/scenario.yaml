apiVersion: requeue-sim/v1
kind: Scenario
horizon: 6h
replications: 2
cluster:
  pools: {workers: {count: 2, allocatable: {cpu: 4, memory: 16Gi}, costPerHour: 1}}
scheduler: {cubemaster: {}}
workloads:
  short:
    pods: {requests: {cpu: 1, memory: 1Gi}}
    arrivals: {perHour: 30}
    runtime: {exponential: {mean: 10m}}
  long:
    pods: {requests: {cpu: 2, memory: 1Gi}}
    arrivals: {perHour: 2}
    runtime: 1h
    startup: {init: {time: 1m}}
sweep: {workers.count: [2, 4]}
