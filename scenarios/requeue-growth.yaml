# Which requeue growth type suits a training cluster?
#
# MCAD tears a job down when too few of its pods are Running after `timeInSeconds`. Two things go wrong here. A few
# pods hang in their init container, and a short wait frees their GPUs soon. But some jobs always need long to mount
# and stage their data, and a wait that never grows kills those healthy starts again and again.
apiVersion: requeue-sim/v1
kind: Scenario
description: Which requeue growth type gets our training jobs ready soonest?
horizon: 3d
warmup: 12h
overtime: 1d
replications: 32
cluster:
  pools:
    gpu:  # p5.48xlarge, at its on-demand price
      count: 32
      allocatable: {cpu: 192, memory: 2Ti, nvidia.com/gpu: 8}
      costPerHour: 55.04
controllers:
  mcad: {behavior: shipped}  # the controller of multi-cluster-app-dispatcher, which never gives up on a job
workloads:
  training:
    manifest:
      apiVersion: workload.codeflare.dev/v1beta1
      kind: AppWrapper
      metadata: {name: training}
      spec:
        schedulingSpec:
          minAvailable: 4
          requeuing:
            timeInSeconds: 300
            growthType: exponential
        resources:
          GenericItems:
            - completionstatus: Complete
              custompodresources:
                - {replicas: 4, requests: {cpu: 24, memory: 256Gi, nvidia.com/gpu: 2}}
              generictemplate:
                apiVersion: batch/v1
                kind: Job
                metadata: {name: training}
                spec:
                  parallelism: 4
                  template:
                    metadata:
                      labels: {appwrapper.mcad.ibm.com: training}
                    spec:
                      restartPolicy: Never
                      containers:
                        - name: trainer
                          image: trainer:1
                          resources:
                            limits: {cpu: 24, memory: 256Gi, nvidia.com/gpu: 2}
    arrivals: {perHour: 8}
    runtime: {lognormal: {p50: 1h, p95: 4h}}
    startup:
      imagePull: {time: {uniform: {min: 4m, max: 6m}}}             # 15 to 20 GB, once for each node
      volumeMount:                                                 # a slow data set is slow every time
        time: {quantiles: {p50: 45s, p95: 5m, p99: 15m, max: 40m}}
        per: job
      init: {time: {lognormal: {p50: 30s, p95: 90s}}, hang: 0.02}  # a hang is bad luck, drawn anew each time
      boot: {time: 1m}
    teardown: 30s
sweep:
  growthType: [linear, exponential, none]
