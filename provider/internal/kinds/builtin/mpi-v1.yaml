apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: mpi
resource: {group: kubeflow.org, version: v1, kind: MPIJob, plural: mpijobs}

pods:
- template: spec.mpiReplicaSpecs.*.template
  demand:
    count: 'key.lowerAscii() == "launcher" ? 1 : group.?replicas.orValue(0)'
    adds:
    - >-
      key.lowerAscii() != "launcher" ? {} : {"initContainers": [{"name": "kubectl-delivery", "resources":
      {"limits": {"cpu": "100m", "memory": "512Mi", "ephemeral-storage": "5Gi"}}}]}
  # The launcher runs its commands through the API.
  needsToken: spec.mpiReplicaSpecs
references:
- {to: PriorityClass, path: spec.runPolicy.schedulingPolicy.priorityClass}
- {to: Queue, path: spec.runPolicy.schedulingPolicy.queue}
# The launcher.
drivers: [training.kubeflow.org/job-role=master]
managedBy: spec.runPolicy.managedBy
children:
  resources: [pods, services]
  selector: training.kubeflow.org/operator-name=mpijob-controller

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
- {seconds: spec.runPolicy.activeDeadlineSeconds, reason: MPIJobFailed}
deleteAfter:
- when: '!spec.runPolicy.?suspend.orValue(false)'
  seconds: spec.runPolicy.ttlSecondsAfterFinished

afterEnd:
  edits: [metadata.labels, metadata.annotations, spec.runPolicy.cleanPodPolicy, spec.runPolicy.ttlSecondsAfterFinished, spec.cleanPodPolicy]
  because: its operator ignores that once a job has ended

sharing:
  jobLabels: [training.kubeflow.org/job-name]
  refuseBecause: its operator lets the launcher read every pod of the namespace, and run commands in any that has a worker's name
