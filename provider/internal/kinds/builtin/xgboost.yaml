apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: xgboost
resource: {group: kubeflow.org, version: v1, kind: XGBoostJob, plural: xgboostjobs}

pods:
- template: spec.xgbReplicaSpecs.*.template
  demand:
    count: group.?replicas.orValue(1)
references:
- {to: PriorityClass, path: spec.runPolicy.schedulingPolicy.priorityClass}
- {to: Queue, path: spec.runPolicy.schedulingPolicy.queue}
drivers:
- training.kubeflow.org/job-role=master
- training.kubeflow.org/replica-type=worker,training.kubeflow.org/replica-index=0
managedBy: spec.runPolicy.managedBy
children:
  resources: [pods, services]
  selector: training.kubeflow.org/operator-name=xgboostjob-controller
unstarted: '!spec.?runPolicy.?suspend.orValue(false) && !has(status.startTime)'

succeeded: status.conditions.exists(c, c.type == "Succeeded" && c.status == "True")
failed: status.conditions.exists(c, c.type == "Failed" && c.status == "True")
suspended: status.conditions.exists(c, c.type == "Suspended" && c.status == "True")
statuses:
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
- {seconds: spec.runPolicy.activeDeadlineSeconds, reason: XGBoostJobFailed}
deleteAfter:
- when: '!spec.runPolicy.?suspend.orValue(false)'
  seconds: spec.runPolicy.ttlSecondsAfterFinished

afterEnd:
  edits: [metadata.labels, metadata.annotations, spec.runPolicy.cleanPodPolicy, spec.runPolicy.ttlSecondsAfterFinished]
  because: its operator ignores that once a job has ended

sharing:
  jobLabels: [training.kubeflow.org/job-name]
  serviceSuffixes: ['-(master|worker)-\d+']
