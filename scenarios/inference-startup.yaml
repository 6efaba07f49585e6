# Which timeouts let a slow model load?
#
# A model usually loads in minutes, and now and then takes most of an hour. Two clocks run against it. The workers
# have a readiness probe and no startup probe, so Grove counts them as bad while they load, and after its
# terminationDelay starts the gang over. NVCA kills an instance that is not Ready by its workerStartupTimeout, and that
# is also all that ends a start which hangs; here its control plane then asks again.
apiVersion: requeue-sim/v1
kind: Scenario
description: Which NVCA and Grove timeouts get a model serving soonest?
horizon: 14d
warmup: 12h
overtime: 14d
replications: 24
cluster:
  pools:
    gpu: {count: 40, allocatable: {cpu: 192, memory: 2Ti, nvidia.com/gpu: 8}, costPerHour: 55.04}
controllers:
  nvca:
    requestAgain: 30s
    config:
      workload: {workerStartupTimeout: 2h}
workloads:
  llm:
    manifest:
      apiVersion: grove.io/v1alpha1
      kind: PodCliqueSet
      metadata: {name: llm}
      spec:
        replicas: 1
        template:
          terminationDelay: 4h
          cliques:
            - name: worker
              spec:
                replicas: 2
                podSpec:
                  containers:
                    - name: vllm
                      image: vllm:1
                      resources:
                        limits: {cpu: 90, memory: 900Gi, nvidia.com/gpu: 8}
                      readinessProbe: {httpGet: {path: /health, port: 8000}}
    arrivals: {perHour: 2}
    runtime: {lognormal: {p50: 2.3h, p95: 12h}}
    startup:
      imagePull: {time: {uniform: {min: 4m, max: 6m}}}
      boot: {time: {quantiles: {p50: 4m, p90: 10m, p99: 40m}}, hang: 0.02, per: attempt}
    teardown: 30s
sweep:
  terminationDelay: [4h, 30m, 15m, 5m]
  workerStartupTimeout: [2h, 20m]
