apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: ray
resource: {group: ray.io, version: v1, kind: RayJob, plural: rayjobs}

embeds:
- {builtin: raycluster, spec: spec.rayClusterSpec}
pods:
- template: spec.rayClusterSpec.headGroupSpec.template
  demand:
    adds:
    - >-
      spec.?submissionMode.orValue("") != "SidecarMode" ? {} : {"containers": [{"name": "ray-job-submitter", "resources":
      {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}}]}
- template: spec.submitterPodTemplate
  demand:
    count: 'spec.?submissionMode.orValue("K8sJobMode") == "K8sJobMode" ? 1 : 0'
  implied:
    when: '!has(spec.submissionMode) || spec.submissionMode == "K8sJobMode"'
    imageFrom: spec.rayClusterSpec.headGroupSpec.template.spec.containers[].image
    spec:
      restartPolicy: Never
      containers:
      - name: ray-job-submitter
        resources:
          requests: {cpu: 500m, memory: 200Mi}
          limits: {cpu: "1", memory: 1Gi}
references:
# A cluster of that name on the remote may be somebody else's, so the config must map it. KubeRay reads only the key ray.io/cluster.
- {to: Object, kind: RayCluster, path: spec.clusterSelector.*}
# KubeRay asks the head's dashboard how the job is doing.
operatorConnectsTo:
  ray.io/node-type: head
  ray.io/group: headgroup
  ray.io/is-ray-node: "yes"
  ray.io/cluster: "*"
  ray.io/identifier: "*"
  app.kubernetes.io/name: kuberay
  app.kubernetes.io/created-by: kuberay-operator
podOwners:
- {group: ray.io, version: v1, kind: RayCluster, plural: rayclusters}
- {group: batch, version: v1, kind: Job, plural: jobs}
drivers:
- ray.io/node-type=head
# The submitter. The other Job's pod, which empties Redis, has a node type.
- batch.kubernetes.io/job-name,!ray.io/node-type
managedBy: spec.managedBy
children:
  resources: [rayclusters.ray.io, jobs.batch]
  selector: ray.io/originated-from-crd=RayJob
# KubeRay takes even a job that is created suspended through Initializing and Suspending, and gives it a startTime.
# It is also Initializing until its cluster is ready, which only its pods show.
unstarted: >-
  !spec.?suspend.orValue(false) && status.?jobDeploymentStatus.orValue("") in ["Initializing", "Suspending", "Suspended"] &&
  !status.?rayClusterStatus.?lastUpdateTime.hasValue() && !has(status.dashboardURL) && status.?failed.orValue(0) == 0

rewrites:
  addresses: [spec.entrypoint, spec.runtimeEnvYAML]

# An attempt that backoffLimit lets KubeRay repeat is Retrying, never Failed.
succeeded: status.jobDeploymentStatus == "Complete"
failed: status.jobDeploymentStatus in ["Failed", "ValidationFailed"]
suspended: status.jobDeploymentStatus == "Suspended"
statuses:
  # Flyte reads no jobDeploymentStatus as queued, and one that it does not know as an error.
  waiting: {reason: "${reason}", message: "${message}"}
  failed: {jobDeploymentStatus: Failed, jobStatus: FAILED, reason: "${reason}", message: "${message}", endTime: "${now}"}
# Each attempt has its own time, so those after the first are left to KubeRay.
deadlines:
- when: status.?failed.orValue(0) == 0 && !(status.?jobDeploymentStatus.orValue("") in ["Waiting", "Retrying"])
  seconds: spec.activeDeadlineSeconds
# Unlike the first, this one lets backoffLimit repeat the job.
- reason: PreRunningDeadlineExceeded
  when: >-
    size(status) == 0 ||
    spec.?backoffLimit.orValue(0) == 0 && status.?jobDeploymentStatus.orValue("") in ["", "Initializing", "Waiting", "Suspended"]
  seconds: spec.preRunningDeadlineSeconds * (spec.?backoffLimit.orValue(0) + 1)
# Without DeleteSelf, ttlSecondsAfterFinished deletes only the cluster.
# At a deadline KubeRay leaves jobStatus as it was, so the FAILED that farnode writes then must match no rule.
deleteAfter:
- when: status.jobDeploymentStatus != "ValidationFailed"
  seconds: >-
    spec.deletionStrategy.deletionRules.filter(rule, rule.policy == "DeleteSelf" && (has(rule.condition.jobStatus) ?
    rule.condition.jobStatus == status.?jobStatus.orValue("") && !status.?reason.orValue("").endsWith("DeadlineExceeded") :
    rule.condition.jobDeploymentStatus == status.jobDeploymentStatus))
    .map(rule, rule.condition.?ttlSeconds.orValue(0))
- when: >-
    status.jobDeploymentStatus != "ValidationFailed" && !status.?reason.orValue("").endsWith("DeadlineExceeded") &&
    (status.jobStatus == "SUCCEEDED" && spec.deletionStrategy.onSuccess.policy == "DeleteSelf" ||
    status.jobStatus == "FAILED" && spec.deletionStrategy.onFailure.policy == "DeleteSelf")
  seconds: spec.?ttlSecondsAfterFinished.orValue(0)
optionalFields: [spec.preRunningDeadlineSeconds, spec.deletionStrategy]

afterEnd:
  edits: [metadata.labels, metadata.annotations, spec.shutdownAfterJobFinishes, spec.ttlSecondsAfterFinished, spec.deletionStrategy]
  because: KubeRay ignores that once a job has ended, and leaves its cluster as it is
  remains: [{kind: RayCluster, name: status.rayClusterName}]

sharing:
  serviceSuffixes: [-head-svc]
  # KubeRay names the RayCluster after the job, with five random characters.
  randomServiceSuffixes: ['-\w{5}-head-svc']
