# How often should a long training run write a checkpoint?
#
# Each checkpoint costs time, and each crash loses the work since the last one. Here a gang of 64 pods loses one every
# M = 8 hours, and a checkpoint takes C = 2 minutes. Young's rule, the square root of 2CM, says every 43.8 minutes.
# Daly's refinement says 42.5. The simulated best is there too, and the curve around it is flat.
apiVersion: requeue-sim/v1
kind: Scenario
description: Which checkpoint interval finishes a 30-day training run soonest?
horizon: 45d
replications: 64
cluster:
  pools:
    gpu: {count: 64, allocatable: {cpu: 192, memory: 2Ti, nvidia.com/gpu: 8}, costPerHour: 55.04}
workloads:
  pretraining:
    pods: {count: 64, requests: {cpu: 180, nvidia.com/gpu: 8}}
    arrivals: {at: [0s]}
    runtime: 30d
    crashes: {every: {exponential: {mean: 512h}}}
    checkpoint: {every: 3h, cost: 2m, restore: 10m}
    retry: {backoff: {initial: 1m, factor: 1}}
sweep:
  checkpoint.every: [3h, 90m, 60m, 43m, 30m, 15m]
