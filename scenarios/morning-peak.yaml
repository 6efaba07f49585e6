# What does a CPU boost buy a slow-booting service at its morning peak, and in a rollout?
#
# The service needs two core-minutes to boot, and its limit is one core. After an hour its traffic goes from 3 to 11
# cores in ten minutes, and an hour later a new version is rolled out. A boost brings new pods in sooner. One that
# outlasts Ready makes them look idle to the autoscaler, which then adds too few.
apiVersion: requeue-sim/v1
kind: Scenario
description: Which CPU boost loses least traffic at the morning peak and in a rollout?
horizon: 3h
warmup: 30m
replications: 32
cluster:
  pools:
    general:  # m6i.4xlarge, at its on-demand price
      count: 4
      allocatable: {cpu: 16, memory: 64Gi}
      costPerHour: 0.768
controllers:
  cpuBoost:
    version: v0.21.0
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
              percentageIncrease: {value: 200}
        durationPolicy:
          podCondition: {type: Ready, status: "True"}
workloads:
  shop:
    manifest:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: shop}
        spec:
          replicas: 4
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
                    requests: {cpu: 1, memory: 2Gi}
                    limits: {cpu: 1}
                  readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 10}
      - apiVersion: autoscaling/v2
        kind: HorizontalPodAutoscaler
        metadata: {name: shop}
        spec:
          scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
          minReplicas: 4
          maxReplicas: 30
          metrics:
            - type: Resource
              resource: {name: cpu, target: {type: Utilization, averageUtilization: 75}}
    traffic:
      cores: {at: {0s: 3, 1h: 5, 1h5m: 8, 1h10m: 11, 1h30m: 12, 2h30m: 8}}
    rollouts: {at: [2h]}
    startup:
      imagePull: {time: 15s}
      boot: {cpuTime: {lognormal: {p50: 2m, p95: 160s}}, parallelism: 3}
variants:
  no boost: {boosts: []}
  +200% until Ready: {}
  +200% for 5 min: {durationPolicy: {fixedDuration: {unit: Minutes, value: 5}}}
