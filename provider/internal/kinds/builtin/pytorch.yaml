apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: pytorch
resource: {group: kubeflow.org, version: v1, kind: PyTorchJob, plural: pytorchjobs}

pods:
- template: spec.pytorchReplicaSpecs.*.template
  # An elastic job starts with its replicas too. Its minReplicas only bounds the rendezvous and the autoscaler.
  demand:
    count: group.?replicas.orValue(1)
    adds:
    - >-
      key.lowerAscii() != "worker" || !spec.pytorchReplicaSpecs.exists(role, role.lowerAscii() == "master") ? {} :
      {"initContainers": [{"name": "init-pytorch", "resources":
      {"requests": {"cpu": "50m", "memory": "10Mi"}, "limits": {"cpu": "100m", "memory": "20Mi"}}}]}
references:
- {to: PriorityClass, path: spec.runPolicy.schedulingPolicy.priorityClass}
- {to: Queue, path: spec.runPolicy.schedulingPolicy.queue}
refuse:
- path: spec.elasticPolicy.metrics[].object.describedObject
  because: the job would scale by whichever object of the remote has that name; use a metric of its pods, or an external one
harmless:
- {path: spec.elasticPolicy.metrics, because: its other names are those of metrics and resources}
rewrites:
  addresses: [spec.elasticPolicy.rdzvHost]
drivers:
- training.kubeflow.org/job-role=master
- training.kubeflow.org/replica-type=worker,training.kubeflow.org/replica-index=0
managedBy: spec.runPolicy.managedBy
children:
  resources: [pods, services]
  selector: training.kubeflow.org/operator-name=pytorchjob-controller
unstarted: '!spec.?runPolicy.?suspend.orValue(false) && !has(status.startTime)'

succeeded: status.conditions.exists(c, c.type == "Succeeded" && c.status == "True")
failed: status.conditions.exists(c, c.type == "Failed" && c.status == "True")
suspended: status.conditions.exists(c, c.type == "Suspended" && c.status == "True")
statuses:
  # Flyte reads Created as queued, but gives up on a job that has no startTime after a minute.
  # Up to 1.6, the CRD requires replicaStatuses.
  waiting:
    replicaStatuses: {}
    startTime: "${created}"
    conditions:
    - type: Created
      status: "True"
      reason: "${reason}"
      message: "${message}"
      lastTransitionTime: "${created}"
  failed:
    replicaStatuses: {}
    startTime: "${created}"
    completionTime: "${now}"
    conditions:
    - type: Failed
      status: "True"
      reason: "${reason}"
      message: "${message}"
      lastTransitionTime: "${now}"
      lastUpdateTime: "${now}"
deadlines:
- {seconds: spec.runPolicy.activeDeadlineSeconds, reason: PyTorchJobFailed}
deleteAfter:
- when: '!spec.runPolicy.?suspend.orValue(false)'
  seconds: spec.runPolicy.ttlSecondsAfterFinished

afterEnd:
  edits: [metadata.labels, metadata.annotations, spec.runPolicy.cleanPodPolicy, spec.runPolicy.ttlSecondsAfterFinished]
  because: its operator ignores that once a job has ended

sharing:
  jobLabels: [training.kubeflow.org/job-name]
  serviceSuffixes: ['-(master|worker)-\d+']
