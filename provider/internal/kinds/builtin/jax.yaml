apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: jax
resource: {group: kubeflow.org, version: v1, kind: JAXJob, plural: jaxjobs}

pods:
- template: spec.jaxReplicaSpecs.*.template
  demand:
    count: group.?replicas.orValue(1)
references:
- {to: PriorityClass, path: spec.runPolicy.schedulingPolicy.priorityClass}
- {to: Queue, path: spec.runPolicy.schedulingPolicy.queue}
drivers:
- training.kubeflow.org/job-role=master
- training.kubeflow.org/replica-type=worker,training.kubeflow.org/replica-index=0
# The CRD has this field, but training-operator 1.9 does not heed it for this kind.
managedBy: spec.runPolicy.managedBy
children:
  resources: [pods, services]
  selector: training.kubeflow.org/operator-name=jaxjob-controller
unstarted: '!spec.?runPolicy.?suspend.orValue(false) && !has(status.startTime)'

succeeded: status.conditions.exists(c, c.type == "Succeeded" && c.status == "True")
failed: status.conditions.exists(c, c.type == "Failed" && c.status == "True")
suspended: status.conditions.exists(c, c.type == "Suspended" && c.status == "True")
statuses:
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
- {seconds: spec.runPolicy.activeDeadlineSeconds, reason: JAXJobFailed}
deleteAfter:
- when: '!spec.runPolicy.?suspend.orValue(false)'
  seconds: spec.runPolicy.ttlSecondsAfterFinished

afterEnd:
  edits: [metadata.labels, metadata.annotations, spec.runPolicy.cleanPodPolicy, spec.runPolicy.ttlSecondsAfterFinished]
  because: its operator ignores that once a job has ended

sharing:
  jobLabels: [training.kubeflow.org/job-name]
  serviceSuffixes: ['-worker-\d+']
