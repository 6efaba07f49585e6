# A made-up cluster as `kubectl get` shows it, cut down to the keys that `when` reads. Two teams share 16 GPUs.
apiVersion: v1
kind: List
items:
  - {kind: Node, metadata: {name: gpu-0}, status: &idle {allocatable: {cpu: "96", nvidia.com/gpu: "8"}}}
  - {kind: Node, metadata: {name: gpu-1}, status: *idle}
  - apiVersion: config.kueue.x-k8s.io/v1beta2
    kind: Configuration
    waitForPodsReady: {timeout: 10m, requeuingStrategy: {backoffBaseSeconds: 300}}
  - {kind: ResourceFlavor, metadata: {name: h100}}
  - kind: ClusterQueue
    metadata: {name: product}
    spec:
      cohortName: lab
      namespaceSelector: {}
      resourceGroups:
        - coveredResources: [nvidia.com/gpu]
          flavors: [{name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: "8"}]}]
  - {kind: LocalQueue, metadata: {name: product, namespace: ml}, spec: {clusterQueue: product}}
  - kind: ClusterQueue
    metadata: {name: research}
    spec:
      cohortName: lab
      namespaceSelector: {}
      resourceGroups:
        - coveredResources: [nvidia.com/gpu]
          flavors: [{name: h100, resources: [{name: nvidia.com/gpu, nominalQuota: "8"}]}]
  - {kind: LocalQueue, metadata: {name: research, namespace: ml}, spec: {clusterQueue: research}}
  - kind: Workload
    metadata: {name: job-train-1, namespace: ml, creationTimestamp: "2026-03-02T04:00:00Z", ownerReferences: [{kind: Job, name: train-1}]}
    spec:
      queueName: research
      podSets:
        - count: 2
          template: &pod {spec: {restartPolicy: Never, containers: &main [{name: main, resources: {limits: {nvidia.com/gpu: "4"}}}]}}
    status:
      admission: {clusterQueue: research}
      conditions:
        - {type: Admitted, status: "True", lastTransitionTime: "2026-03-02T04:00:00Z"}
        - {type: PodsReady, status: "True", lastTransitionTime: "2026-03-02T04:03:00Z"}
        - {type: Finished, status: "True", lastTransitionTime: "2026-03-02T06:10:00Z"}
  - kind: Workload
    metadata: {name: job-eval-1, namespace: ml, creationTimestamp: "2026-03-02T05:30:00Z", ownerReferences: [{kind: Job, name: eval-1}]}
    spec: {queueName: product, podSets: [{count: 1, template: *pod}]}
    status:
      admission: {clusterQueue: product}
      conditions:
        - {type: Admitted, status: "True", lastTransitionTime: "2026-03-02T05:30:00Z"}
        - {type: PodsReady, status: "True", lastTransitionTime: "2026-03-02T05:31:00Z"}
        - {type: Finished, status: "True", lastTransitionTime: "2026-03-02T05:55:00Z"}
  - kind: Workload
    metadata: {name: job-train-2, namespace: ml, creationTimestamp: "2026-03-02T05:45:00Z", ownerReferences: [{kind: Job, name: train-2}]}
    spec: {queueName: research, podSets: [{count: 2, template: *pod}]}
    status:
      admission: {clusterQueue: research}
      conditions:
        - {type: Admitted, status: "True", lastTransitionTime: "2026-03-02T06:10:00Z"}
        - {type: PodsReady, status: "True", lastTransitionTime: "2026-03-02T06:12:00Z"}
        - {type: Finished, status: "True", lastTransitionTime: "2026-03-02T07:55:00Z"}
  - kind: Workload
    metadata: {name: job-tune-1, namespace: ml, creationTimestamp: "2026-03-02T07:20:00Z", ownerReferences: [{kind: Job, name: tune-1}]}
    spec: {queueName: research, podSets: [{count: 1, template: *pod}]}
    status:
      admission: {clusterQueue: research}
      conditions:
        - {type: Admitted, status: "True", lastTransitionTime: "2026-03-02T07:20:00Z"}
        - {type: PodsReady, status: "True", lastTransitionTime: "2026-03-02T07:22:00Z"}
        - {type: Finished, status: "True", lastTransitionTime: "2026-03-02T08:15:00Z"}
  - kind: Workload
    metadata: {name: job-eval-2, namespace: ml, creationTimestamp: "2026-03-02T08:05:00Z", ownerReferences: [{kind: Job, name: eval-2}]}
    spec: {queueName: product, podSets: [{count: 1, template: *pod}]}
    status:
      admission: {clusterQueue: product}
      conditions:
        - {type: Admitted, status: "True", lastTransitionTime: "2026-03-02T08:05:00Z"}
        - {type: PodsReady, status: "True", lastTransitionTime: "2026-03-02T08:06:00Z"}
        - {type: Finished, status: "True", lastTransitionTime: "2026-03-02T08:40:00Z"}
  - kind: Workload
    metadata: {name: job-tune-2, namespace: ml, creationTimestamp: "2026-03-02T09:10:00Z", ownerReferences: [{kind: Job, name: tune-2}]}
    spec: {queueName: research, podSets: [{count: 1, template: *pod}]}
    status:
      admission: {clusterQueue: research}
      conditions:
        - {type: Admitted, status: "True", lastTransitionTime: "2026-03-02T09:10:00Z"}
        - {type: PodsReady, status: "True", lastTransitionTime: "2026-03-02T09:12:00Z"}
        - {type: Finished, status: "True", lastTransitionTime: "2026-03-02T10:20:00Z"}
  - kind: Workload
    metadata: {name: job-eval-3, namespace: ml, creationTimestamp: "2026-03-02T09:40:00Z", ownerReferences: [{kind: Job, name: eval-3}]}
    spec: {queueName: product, podSets: [{count: 1, template: *pod}]}
    status:
      admission: {clusterQueue: product}
      conditions:
        - {type: Admitted, status: "True", lastTransitionTime: "2026-03-02T09:40:00Z"}
        - {type: PodsReady, status: "True", lastTransitionTime: "2026-03-02T09:41:00Z"}
        - {type: Finished, status: "True", lastTransitionTime: "2026-03-02T10:09:00Z"}
  - kind: Workload
    metadata: {name: job-train-3, namespace: ml, creationTimestamp: "2026-03-02T10:30:00Z", ownerReferences: [{kind: Job, name: train-3}]}
    spec: {queueName: research, podSets: [{count: 2, template: *pod}]}
    status:
      admission: {clusterQueue: research}
      conditions:
        - {type: Admitted, status: "True", lastTransitionTime: "2026-03-02T10:30:00Z"}
        - {type: PodsReady, status: "True", lastTransitionTime: "2026-03-02T10:33:00Z"}
  - kind: Pod
    metadata: {name: train-3-0, namespace: ml, ownerReferences: [{kind: Job, name: train-3}]}
    spec: {nodeName: gpu-0, containers: *main}
  - kind: Pod
    metadata: {name: train-3-1, namespace: ml, ownerReferences: [{kind: Job, name: train-3}]}
    spec: {nodeName: gpu-0, containers: *main}
  - kind: Workload
    metadata: {name: job-tune-3, namespace: ml, creationTimestamp: "2026-03-02T11:15:00Z", ownerReferences: [{kind: Job, name: tune-3}]}
    spec: {queueName: research, podSets: [{count: 1, template: *pod}]}
    status:
      admission: {clusterQueue: research}
      conditions:
        - {type: Admitted, status: "True", lastTransitionTime: "2026-03-02T11:15:00Z"}
        - {type: PodsReady, status: "True", lastTransitionTime: "2026-03-02T11:17:00Z"}
  - kind: Pod
    metadata: {name: tune-3-0, namespace: ml, ownerReferences: [{kind: Job, name: tune-3}]}
    spec: {nodeName: gpu-1, containers: *main}
  - kind: Workload
    metadata: {name: job-train-4, namespace: ml, creationTimestamp: "2026-03-02T11:20:00Z", ownerReferences: [{kind: Job, name: train-4}]}
    spec: {queueName: research, podSets: [{count: 2, template: *pod}]}
  - kind: Workload
    metadata: {name: job-pretrain, namespace: ml, creationTimestamp: "2026-03-02T11:35:00Z", ownerReferences: [{kind: Job, name: pretrain}]}
    spec: {queueName: research, podSets: [{count: 6, template: *pod}]}
  - kind: Workload
    metadata: {name: job-eval-4, namespace: ml, creationTimestamp: "2026-03-02T11:45:00Z", ownerReferences: [{kind: Job, name: eval-4}]}
    spec: {queueName: product, podSets: [{count: 1, template: *pod}]}
    status:
      requeueState: {count: 1, requeueAt: "2026-03-02T12:02:00Z"}
      conditions:
        - {type: Evicted, status: "True", reason: PodsReadyTimeout, lastTransitionTime: "2026-03-02T11:57:00Z"}
  - kind: Workload
    metadata: {name: job-eval-5, namespace: ml, creationTimestamp: "2026-03-02T11:56:00Z", ownerReferences: [{kind: Job, name: eval-5}]}
    spec: {queueName: product, podSets: [{count: 1, template: *pod}]}
    status:
      admission: {clusterQueue: product}
      conditions:
        - {type: Admitted, status: "True", lastTransitionTime: "2026-03-02T11:57:00Z"}
        - {type: PodsReady, status: "True", lastTransitionTime: "2026-03-02T11:58:00Z"}
  - kind: Pod
    metadata: {name: eval-5-0, namespace: ml, ownerReferences: [{kind: Job, name: eval-5}]}
    spec: {nodeName: gpu-1, containers: *main}
  - kind: Workload
    metadata: {name: job-eval-6, namespace: ml, creationTimestamp: "2026-03-02T12:00:00Z", ownerReferences: [{kind: Job, name: eval-6}]}
    spec: {queueName: product, podSets: [{count: 1, template: *pod}]}
