# How much start-up CPU boost does a Java service need?
#
# The service needs about 36 core-seconds to start and can use two cores while it does, as Spring PetClinic does.
# With its limit of half a core that takes over a minute. A boost shortens the start, and holds more of the cluster
# while it lasts. One that ends on a timer can be used up before the application has even begun.
apiVersion: requeue-sim/v1
kind: Scenario
description: Which CPU boost gets our Java pods ready soonest?
horizon: 1d
warmup: 1h
replications: 32
cluster:
  pools:
    general:  # m6i.4xlarge, at its on-demand price
      count: 6
      allocatable: {cpu: 16, memory: 64Gi}
      costPerHour: 0.768
controllers:
  cpuBoost:
    removeLimits: false
    boosts:
      apiVersion: autoscaling.x-k8s.io/v1alpha1
      kind: StartupCPUBoost
      metadata: {name: java}
      selector:
        matchLabels: {app: shop}
      spec:
        resourcePolicy:
          containerPolicies:
            - matchContainers: {type: ExactName, value: shop}
              percentageIncrease: {value: 100}
        durationPolicy:
          podCondition: {type: Ready, status: "True"}
workloads:
  shop:
    manifest:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: shop}
      spec:
        replicas: 3
        selector:
          matchLabels: {app: shop}
        template:
          metadata:
            labels: {app: shop}
          spec:
            containers:
              - name: shop
                image: shop:1
                resources:
                  requests: {cpu: 500m, memory: 1Gi}
                  limits: {cpu: 500m}
                startupProbe: {tcpSocket: {port: 8080}, periodSeconds: 2, failureThreshold: 120}
    arrivals: {perHour: 60, burst: 2}  # rollouts and scale-ups
    runtime: {lognormal: {p50: 25m, p95: 90m}}
    startup:
      imagePull: {time: 12s}
      init: {time: {lognormal: {p50: 8s, p95: 25s}}}  # waits for its database
      boot: {cpuTime: {lognormal: {p50: 36s, p95: 50s}}, parallelism: 2}
variants:
  no boost: {boosts: []}
  +100% until Ready: {}
  +300% until Ready: {percentageIncrease.value: 300}
  +300% for 20 s: {percentageIncrease.value: 300, durationPolicy: {fixedDuration: {unit: Seconds, value: 20}}}
