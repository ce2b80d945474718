apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: mpi
resource: {group: kubeflow.org, version: v2beta1, kind: MPIJob, plural: mpijobs}

pods:
- template: spec.mpiReplicaSpecs.*.template
  demand:
    count: 'key.lowerAscii() == "launcher" ? 1 : group.?replicas.orValue(0)'
references:
- {to: PriorityClass, path: spec.runPolicy.schedulingPolicy.priorityClass}
- {to: Queue, path: spec.runPolicy.schedulingPolicy.queue}
podOwners:
- {group: batch, version: v1, kind: Job, plural: jobs}
drivers: [training.kubeflow.org/job-role=launcher]
managedBy: spec.runPolicy.managedBy
# The launcher's Job lacks these labels, so its pod is refused instead.
children:
  resources: [pods]
  selector: training.kubeflow.org/operator-name=mpi-operator
  nameLabel: training.kubeflow.org/job-name
unstarted: '!spec.?runPolicy.?suspend.orValue(false) && !has(status.startTime)'

succeeded: status.conditions.exists(c, c.type == "Succeeded" && c.status == "True")
# An evicted worker sets Failed without a completionTime, and the job may still succeed.
failed: has(status.completionTime) && status.conditions.exists(c, c.type == "Failed" && c.status == "True")
suspended: status.conditions.exists(c, c.type == "Suspended" && c.status == "True")
statuses:
  waiting:
    startTime: "${created}"
    conditions:
    - type: Created
      status: "True"
      reason: "${reason}"
      message: "${message}"
      lastTransitionTime: "${created}"
  failed:
    startTime: "${created}"
    completionTime: "${now}"
    conditions:
    - type: Failed
      status: "True"
      reason: "${reason}"
      message: "${message}"
      lastTransitionTime: "${now}"
      lastUpdateTime: "${now}"
# The operator gives the deadline and the TTL to the launcher's Job. So the TTL deletes only that, and the deadline starts with it.
deadlines:
- when: spec.?launcherCreationPolicy.orValue("AtStartup") == "AtStartup"
  seconds: spec.runPolicy.activeDeadlineSeconds

afterEnd:
  edits: [metadata.labels, metadata.annotations, spec.runPolicy.cleanPodPolicy, spec.runPolicy.ttlSecondsAfterFinished]
  because: its operator ignores that once a job has ended

sharing:
  jobLabels: [training.kubeflow.org/job-name]
  serviceSuffixes: ['']
