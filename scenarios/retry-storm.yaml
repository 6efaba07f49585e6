# Does jitter calm a retry storm?
#
# A hundred jobs start at once, and each must register by writing one shared record. Of those that read it
# together only one can write; the others fail and retry. With no jitter they come back together and collide again.
# The model is that of the AWS Architecture Blog's experiment on backoff and jitter (2015).
apiVersion: requeue-sim/v1
kind: Scenario
description: Which jitter gets 100 contending jobs started soonest?
goal: time_to_ready_max_s
horizon: 1s
overtime: 1h
replications: 32
cluster:
  pools:
    workers: {count: 4, allocatable: {cpu: 64, memory: 256Gi}}
  bottlenecks:
    record: {contended: true}
# The experiment has no scheduler, so this one binds with no limit on its rate.
scheduler:
  kube:
    config: {apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, clientConnection: {qps: -1}}
workloads:
  clients:
    pods: {requests: {cpu: 100m}}
    arrivals: {at: [0s], copies: 100}
    runtime: 1s
    startup:
      init: {uses: record, time: {normal: {mean: 10ms, sd: 2ms}}}  # for each of four messages
    retry:
      backoff: {initial: 10ms, factor: 2, max: 2s, jitter: none}
sweep:
  jitter: [none, equal, full, decorrelated]
