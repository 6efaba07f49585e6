# Which backoff and retry limit survive a long outage?
#
# Three quarters of the nodes go down for six hours. Kueue's quota does not know, so it goes on admitting jobs that
# cannot start, and each one times out and backs off. A low limit gives up on them before the nodes are back. The cap
# on the backoff matters much less.
apiVersion: requeue-sim/v1
kind: Scenario
description: Which Kueue backoff gets the most jobs through a six-hour outage, and soonest?
goal: turnaround_mean_s
horizon: 2d
warmup: 8h
overtime: 14d
replications: 32
cluster:
  pools:
    gpu: {count: 32, allocatable: {cpu: 96, memory: 1152Gi, nvidia.com/gpu: 8}, costPerHour: 21.96}
  outages:
    - {at: 12h, for: 6h, pool: gpu, count: 24}
controllers:
  kueue:
    version: v0.19
    config:
      apiVersion: config.kueue.x-k8s.io/v1beta2
      kind: Configuration
      waitForPodsReady:
        timeout: 10m
        requeuingStrategy: {backoffBaseSeconds: 60, backoffMaxSeconds: 3600}
workloads:
  training:
    pods: {count: 2, requests: {cpu: 90, memory: 1Ti, nvidia.com/gpu: 8}}
    arrivals: {perHour: 6}
    runtime: {lognormal: {p50: 1h, p95: 4h}}
    startup:
      init: {time: {lognormal: {p50: 1m, p95: 3m}}}
    checkpoint: {every: 30m, cost: 40s, restore: 5m}
variants:
  default, no limit: {}
  limit 3: {backoffLimitCount: 3}
  limit 8: {backoffLimitCount: 8}
  cap 5 min, no limit: {backoffMaxSeconds: 300}
  cap 5 min, limit 8: {backoffMaxSeconds: 300, backoffLimitCount: 8}
  cap 4 h, no limit: {backoffMaxSeconds: 14400}
