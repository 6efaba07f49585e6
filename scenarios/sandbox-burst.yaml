# How far does CubeMaster oversell a node when sandboxes come in bursts?
#
# A create reserves nothing: the master learns what a node holds only from its next report. So a whole burst sees one
# frozen picture, goes to the node with the best score, and can take it far past its cap. The create limit is all that
# stops it. Larger bursts and slower reports both make it worse.
apiVersion: requeue-sim/v1
kind: Scenario
description: How do burst size and report interval decide overselling?
goal: oversold_cpu_share
horizon: 30m
warmup: 5m
overtime: 30m
replications: 8
cluster:
  pools:
    hosts: {count: 8, allocatable: {cpu: 48, memory: 192Gi}}
scheduler:
  cubemaster:
    behavior: overcommit
    reportInterval: 1s
    createTime: {lognormal: {p50: 60ms, p95: 90ms}}
    config:
      scheduler:
        priority_select_num: 1
        filter:
          enable_filters: [cpu, mem, template_locality, realtime_create_num]
        score:
          enable_scorers: [real_time_weighted_average]
          resource_weights: {quota_cpu_usage: 1, quota_mem_usage: 1}
          plugin_conf:
            real_time_weighted_average:
              weight: 1
              enable_weight_factors: [quota_cpu_usage, quota_mem_usage]
workloads:
  agents:
    pods: {requests: {cpu: 2, memory: 2Gi}}
    arrivals: {perHour: 20000, burst: 10}
    runtime: {lognormal: {p50: 90s, p95: 5m}}
sweep:
  burst: [1, 10, 50]
  reportInterval: [1s, 10s]
