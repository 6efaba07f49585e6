# How should three teams share 128 GPUs?
#
# The quota was split when the teams were alike, and vision has since outgrown its part. With separate quotas its jobs
# wait for hours while the others' GPUs stand idle. In one cohort a team can borrow what is idle, and then the owner
# either waits for its GPUs to come back, or preempts the borrower. Compare each queue's wait, and the wasted GPU hours.
# To split the quota anew instead: requeue-sim quota team-quotas --require 'each.wait_p95_s<=1h'
apiVersion: requeue-sim/v1
kind: Scenario
description: Should our teams keep separate quotas, or borrow from each other?
goal: wait_mean_s
horizon: 14d
overtime: 3d
replications: 16
cluster:
  pools:
    gpu: {count: 16, allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8}, costPerHour: 55.04}
scheduler:
  kube:
    config:
      apiVersion: kubescheduler.config.k8s.io/v1
      kind: KubeSchedulerConfiguration
      profiles:
        - pluginConfig:
            - name: NodeResourcesFit
              args: {scoringStrategy: {type: MostAllocated, resources: [{name: nvidia.com/gpu, weight: 1}]}}
controllers:
  kueue:
    version: v0.19
    queues:
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: h100}}
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: ClusterQueue
        metadata: {name: vision}
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [nvidia.com/gpu, cpu]
              flavors:
                - name: h100
                  resources:
                    - {name: nvidia.com/gpu, nominalQuota: "48"}
                    - {name: cpu, nominalQuota: "576"}
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: ClusterQueue
        metadata: {name: speech}
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [nvidia.com/gpu, cpu]
              flavors:
                - name: h100
                  resources:
                    - {name: nvidia.com/gpu, nominalQuota: "48"}
                    - {name: cpu, nominalQuota: "576"}
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: ClusterQueue
        metadata: {name: ranking}
        spec:
          namespaceSelector: {}
          resourceGroups:
            - coveredResources: [nvidia.com/gpu, cpu]
              flavors:
                - name: h100
                  resources:
                    - {name: nvidia.com/gpu, nominalQuota: "32"}
                    - {name: cpu, nominalQuota: "384"}
workloads:
  detection:
    queue: vision
    pods: {count: 1, requests: {cpu: 48, nvidia.com/gpu: 4}}
    arrivals: {perHour: 2.65}
    runtime: {lognormal: {p50: 3h, p95: 10h}}
  transcription:
    queue: speech
    pods: {count: 1, requests: {cpu: 24, nvidia.com/gpu: 2}}
    arrivals: {perHour: 3.5}
    runtime: {lognormal: {p50: 2h, p95: 10h}}
  experiments:
    queue: ranking
    pods: {count: 1, requests: {cpu: 12, nvidia.com/gpu: 1}}
    arrivals: {perHour: 5}
    runtime: {lognormal: {p50: 3h, p95: 12h}}
variants:
  separate: {}
  borrowing: {"*.cohortName": lab}
  reclaiming: {"*.cohortName": lab, "*.reclaimWithinCohort": Any}
