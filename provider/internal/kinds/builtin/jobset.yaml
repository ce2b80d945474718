apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: jobset
resource: {group: jobset.x-k8s.io, version: v1alpha2, kind: JobSet, plural: jobsets}

pods:
- template: spec.replicatedJobs[].template.spec.template
  demand:
    variables:
    - name: parallelism
      expression: group.template.spec.?parallelism.orValue(1)
    count: group.?replicas.orValue(1) * math.least(parallelism, group.template.spec.?completions.orValue(parallelism))
    name: group.?name.orValue("")
    after: group.?dependsOn.orValue([]).filter(job, job.status == "Complete").map(job, job.name)
references:
- {to: NodeLabel, path: 'metadata.annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"]'}
- {to: NodeLabel, path: 'spec.replicatedJobs[].template.metadata.annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"]'}
- {to: NodeLabel, path: 'spec.replicatedJobs[].template.spec.template.metadata.annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"]'}
- {to: StorageClass, path: 'spec.volumeClaimPolicies[].templates[].spec.storageClassName'}
- {to: Object, kind: VolumeAttributesClass, path: 'spec.volumeClaimPolicies[].templates[].spec.volumeAttributesClassName'}
services:
- name: spec.network.subdomain
operatorClaims: [{path: spec.volumeClaimPolicies}]
refuse:
- path: spec.volumeClaimPolicies[].templates[].spec.dataSource*
  because: it would name a snapshot or a claim of the remote; leave it out
- path: spec.volumeClaimPolicies[].templates[].spec.volumeName
  because: it would name a volume of the remote; leave it out
- path: spec.volumeClaimPolicies[].templates[].spec.selector
  because: it would pick a volume of the remote; leave it out
- path: spec.replicatedJobs[].template.spec.manualSelector
  because: the Job could adopt and delete other pods of the remote
- path: spec.replicatedJobs[].template.spec.managedBy
  matching: ^kueue\.
  because: the remote would never start that Job; leave it out
harmless:
- {path: 'spec.replicatedJobs[].template.spec.selector', because: Kubernetes takes it only with manualSelector}
podOwners:
- {group: batch, version: v1, kind: Job, plural: jobs}
# The first pod of each replicated job. Only the pods of an indexed Job have an index.
drivers:
- jobset.sigs.k8s.io/replicatedjob-name,jobset.sigs.k8s.io/job-index=0,batch.kubernetes.io/job-completion-index=0
- jobset.sigs.k8s.io/replicatedjob-name,jobset.sigs.k8s.io/job-index=0,!batch.kubernetes.io/job-completion-index
managedBy: spec.managedBy
children:
  resources: [jobs.batch, services]
  selector: jobset.sigs.k8s.io/jobset-name
# With the startup policy InOrder, Suspended stays true until the last of its Jobs has started.
unstarted: >-
  !spec.?suspend.orValue(false) && status.?conditions.orValue([]).exists(c, c.type == "Suspended" && c.status == "True") &&
  !status.?conditions.orValue([]).exists(c, c.type.startsWith("StartupPolicy")) && status.?restarts.orValue(0) == 0 &&
  status.?replicatedJobsStatus.orValue([]).all(s, ["active", "ready", "succeeded", "failed"].all(count, s[?count].orValue(0) == 0))

mergeKeys:
- {path: spec.replicatedJobs, key: name}
- {path: "spec.replicatedJobs[].dependsOn", key: name}
- {path: spec.failurePolicy.rules, key: name}

succeeded: status.conditions.exists(c, c.type == "Completed" && c.status == "True")
failed: status.conditions.exists(c, c.type == "Failed" && c.status == "True")
suspended: status.conditions.exists(c, c.type == "Suspended" && c.status == "True")
statuses:
  waiting:
    conditions:
    # Flyte takes any true condition that it does not know for running.
    - {type: Started, status: "False", reason: "${reason}", message: "${message}", lastTransitionTime: "${created}"}
  failed:
    terminalState: Failed
    conditions:
    - {type: Failed, status: "True", reason: "${reason}", message: "${message}", lastTransitionTime: "${now}"}
# Only its Jobs have deadlines. Here they all wait for what one of them lacks, while locally the others could run and succeed.
# So only the longest is sure to fail it, and only if each Job has one and starts at once. Each restart gives them their time again.
deadlines:
- reason: FailedJobs
  when: >-
    size(spec.?failurePolicy.?rules.orValue([])) == 0 && (spec.?failurePolicy.?maxRestarts.orValue(0) == 0 || size(status) == 0) &&
    (size(spec.replicatedJobs) == 1 || spec.?startupPolicy.?startupPolicyOrder.orValue("") != "InOrder") &&
    spec.replicatedJobs.all(job, has(job.template.spec.activeDeadlineSeconds) && size(job.?dependsOn.orValue([])) == 0)
  seconds: >-
    spec.replicatedJobs
    .filter(job, spec.replicatedJobs.all(other, other.template.spec.activeDeadlineSeconds <= job.template.spec.activeDeadlineSeconds))
    .map(job, job.template.spec.activeDeadlineSeconds * (spec.?failurePolicy.?maxRestarts.orValue(0) + 1))
deleteAfter:
- seconds: spec.ttlSecondsAfterFinished

afterEnd:
  edits: [metadata.labels, metadata.annotations, spec.ttlSecondsAfterFinished]
  because: its operator ignores that once a job has ended

sharing:
  jobLabels: [jobset.sigs.k8s.io/jobset-name]
  serviceSuffixes: ['']
