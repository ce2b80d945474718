apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: ray
resource: {group: ray.io, version: v1, kind: RayJob, plural: rayjobs}

pods:
- template: spec.rayClusterSpec.headGroupSpec.template
  labels: [spec.rayClusterSpec.headGroupSpec.labels]
  needsToken: spec.rayClusterSpec.enableInTreeAutoscaling
  demand:
    adds:
    - >-
      !spec.rayClusterSpec.?enableInTreeAutoscaling.orValue(false) ? {} : {"containers": [{"name": "autoscaler", "resources":
      spec.rayClusterSpec.?autoscalerOptions.?resources.orValue({"limits": {"cpu": "500m", "memory": "512Mi"}})}]}
    - >-
      spec.?submissionMode.orValue("") != "SidecarMode" ? {} : {"containers": [{"name": "ray-job-submitter", "resources":
      {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}}]}
    - &collector >-
      !spec.rayClusterSpec.?historyServerOptions.?collectorOptions.hasValue() ? {} : {"containers": [{"name": "ray-history-collector",
      "resources": spec.rayClusterSpec.historyServerOptions.collectorOptions.?resources.orValue(
      {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "256Mi"}})}]}
- template: spec.rayClusterSpec.workerGroupSpecs[].template
  labels: ['spec.rayClusterSpec.workerGroupSpecs[].labels']
  demand:
    count: >-
      group.?suspend.orValue(false) ? 0 : math.greatest(group.?numOfHosts.orValue(1), 1) *
      math.least(math.greatest(group.?replicas.orValue(0), group.?minReplicas.orValue(0)), group.?maxReplicas.orValue(2147483647))
    adds:
    - '{"initContainers": [{"name": "wait-gcs-ready", "resources": {"limits": {"cpu": "200m", "memory": "256Mi"}}}]}'
    - *collector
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
podFields:
  env: [spec.rayClusterSpec.autoscalerOptions.env, spec.rayClusterSpec.historyServerOptions.collectorOptions.env]
  envFrom: [spec.rayClusterSpec.autoscalerOptions.envFrom]
  securityContext:
  - spec.rayClusterSpec.autoscalerOptions.securityContext
  - spec.rayClusterSpec.historyServerOptions.collectorOptions.securityContext
references:
- {to: Secret, path: spec.rayClusterSpec.authOptions.secretName}
# The user name and the password for Redis.
- {to: Secret, path: spec.rayClusterSpec.gcsFaultToleranceOptions.redis*.valueFrom.secretKeyRef.name, keyField: key}
- {to: ConfigMap, path: spec.rayClusterSpec.gcsFaultToleranceOptions.redis*.valueFrom.configMapKeyRef.name, keyField: key}
- {to: PersistentVolumeClaim, path: spec.rayClusterSpec.gcsFaultToleranceOptions.storage.claimName}
- {to: StorageClass, path: spec.rayClusterSpec.gcsFaultToleranceOptions.storage.storageClassName}
- {to: Secret, path: 'spec.rayClusterSpec.headGroupSpec.ingressOptions.tls[].secretName'}
# With Volcano, KubeRay gives the pods this class.
- {to: PriorityClass, path: 'metadata.labels["ray.io/priority-class-name"]'}
services:
- type: spec.rayClusterSpec.headGroupSpec.serviceType
  spec: spec.rayClusterSpec.headGroupSpec.headService.spec
  name: spec.rayClusterSpec.headGroupSpec.headService.metadata.name
  metadata:
  - spec.rayClusterSpec.headServiceAnnotations.*
  - spec.rayClusterSpec.headGroupSpec.headService.metadata.annotations.*
  - spec.rayClusterSpec.headGroupSpec.headService.metadata.labels.*
  ingressSwitch: spec.rayClusterSpec.headGroupSpec.enableIngress
  ingress:
  - spec.rayClusterSpec.headGroupSpec.ingressOptions
  # NetworkPolicies add up, so these rules would open what the remote's own have closed.
  - spec.rayClusterSpec.networkPolicy.*.*Rules
  - spec.rayClusterSpec.networkPolicy.workerGroups[].*Rules
refuse:
- path: spec.rayClusterSpec.managedBy
  matching: ^kueue\.
  because: the remote's operator would never start the cluster; leave it out
- path: spec.clusterSelector
  because: it would run the job on a RayCluster of the remote that may be somebody else's; use spec.rayClusterSpec
operatorRoles: [spec.rayClusterSpec.enableInTreeAutoscaling]
operatorMounts: [ray-logs, shared-mem]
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
managedBy: spec.managedBy
children:
  resources: [rayclusters.ray.io, jobs.batch]
  selector: ray.io/originated-from-crd=RayJob
# KubeRay takes even a job that is created suspended through Initializing and Suspending, and gives it a startTime.
# It is also Initializing until its cluster is ready, which only its pods show.
unstarted: >-
  !spec.?suspend.orValue(false) && status.?jobDeploymentStatus.orValue("") in ["Initializing", "Suspending", "Suspended"] &&
  !status.?rayClusterStatus.?lastUpdateTime.hasValue() && !has(status.dashboardURL) && status.?failed.orValue(0) == 0

mergeKeys:
- {path: spec.rayClusterSpec.workerGroupSpecs, key: groupName}
rewrites:
  images: [spec.rayClusterSpec.autoscalerOptions.image, spec.rayClusterSpec.historyServerOptions.collectorOptions.image]
  addresses: [spec.entrypoint, spec.runtimeEnvYAML, spec.rayClusterSpec.gcsFaultToleranceOptions.redisAddress]

# An attempt that backoffLimit lets KubeRay repeat is Retrying, never Failed.
succeeded: status.jobDeploymentStatus == "Complete"
failed: status.jobDeploymentStatus in ["Failed", "ValidationFailed"]
suspended: status.jobDeploymentStatus == "Suspended"
statuses:
  # Flyte reads no jobDeploymentStatus as queued, and one that it does not know as an error.
  waiting: {reason: "${reason}", message: "${message}"}
  failed: {jobDeploymentStatus: Failed, jobStatus: FAILED, reason: "${reason}", message: "${message}", endTime: "${now}"}

sharing:
  jobLabels: [ray.io/cluster]
  serviceSuffixes: [-head-svc]
  # KubeRay names the RayCluster after the job, with five random characters.
  randomServiceSuffixes: ['-\w{5}-head-svc']
