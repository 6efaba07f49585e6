# How long should Kueue wait for pods to be ready?
#
# A stuck start holds its GPUs until the timeout, so a long one wastes them. A short one kills healthy starts that were
# only slow, and each of those costs a backoff and a second start. Kueue's timeout never grows, so one value has to
# serve both: compare the false requeues with the wasted GPU hours.
apiVersion: requeue-sim/v1
kind: Scenario
description: Which waitForPodsReady timeout gets our jobs ready soonest?
horizon: 14d
warmup: 12h
overtime: 2d
replications: 24
cluster:
  pools:
    gpu: {count: 48, allocatable: {cpu: 192, memory: 2Ti, nvidia.com/gpu: 8}, costPerHour: 55.04}
controllers:
  kueue:
    version: v0.19
    config:
      apiVersion: config.kueue.x-k8s.io/v1beta2
      kind: Configuration
      waitForPodsReady: {timeout: 30m}
workloads:
  training:
    pods: {count: 4, requests: {cpu: 180, memory: 1800Gi, nvidia.com/gpu: 8}}
    arrivals: {perHour: 3}
    runtime: {lognormal: {p50: 90m, p95: 6h}}
    startup:
      imagePull: {time: {uniform: {min: 4m, max: 6m}}}
      init: {time: {lognormal: {p50: 1m, p95: 4m}}, hang: 0.02}
      boot: {time: {lognormal: {p50: 90s, p95: 4m}}}
    teardown: 30s
sweep:
  waitForPodsReady.timeout: [30m, 15m, 10m, 7m, 5m]
