# How long should a Dynamo operator's namespace lease be?
#
# When the operator crashes, its namespace is unmanaged until the lease lapses and the cluster-wide operator steps in,
# so a short lease recovers sooner. But the operator exits when it cannot renew for most of the lease, so with a short
# one every hiccup of the API server becomes a false failover. The rates of crashes and hiccups are made up.
apiVersion: requeue-sim/v1
kind: Scenario
description: Which lease duration leaves the namespace unmanaged least, and at what cost in false failovers?
goal: unmanaged_s
horizon: 90d
overtime: 1d
replications: 32
cluster:
  pools:
    gpu: {count: 4, allocatable: {cpu: 96, memory: 1152Gi, nvidia.com/gpu: 8}, costPerHour: 21.96}
controllers:
  dynamo:
    operator:
      crashes: {every: {exponential: {mean: 3d}}}
      stalls: {every: {exponential: {mean: 6h}}, for: {lognormal: {p50: 3s, p95: 20s}}}
      restart: {lognormal: {p50: 90s, p95: 5m}}
    config:
      apiVersion: operator.config.dynamo.nvidia.com/v1alpha1
      kind: OperatorConfiguration
      mpi: {sshSecretName: mpi-ssh, sshSecretNamespace: inference}
      namespace:
        restricted: inference
        scope: {leaseDuration: 30s, leaseRenewInterval: 5s}
workloads:
  graphs:
    manifest:
      apiVersion: nvidia.com/v1alpha1
      kind: DynamoGraphDeployment
      metadata: {name: chat}
      spec:
        services:
          worker: {componentType: worker, resources: {limits: {gpu: "1"}}}
    arrivals: {perHour: 0.5}
    runtime: 6h
    startup:
      boot: {time: 1m}
sweep:
  leaseDuration: [30s, 10s, 15s, 60s, 120s]
