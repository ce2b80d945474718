apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: ray
resource: {group: ray.io, version: v1, kind: RayJob, plural: rayjobs}

pods:
- template: spec.rayClusterSpec.headGroupSpec.template
  labels: [spec.rayClusterSpec.headGroupSpec.labels]
- template: spec.rayClusterSpec.workerGroupSpecs[].template
  labels: ['spec.rayClusterSpec.workerGroupSpecs[].labels']
- template: spec.submitterPodTemplate
podFields:
  env: [spec.rayClusterSpec.autoscalerOptions.env]
  envFrom: [spec.rayClusterSpec.autoscalerOptions.envFrom]
  securityContext: [spec.rayClusterSpec.autoscalerOptions.securityContext]
references:
- {to: Secret, path: spec.rayClusterSpec.authOptions.secretName}
# The user name and the password for Redis.
- {to: Secret, path: spec.rayClusterSpec.gcsFaultToleranceOptions.redis*.valueFrom.secretKeyRef.name, keyField: key}
- {to: ConfigMap, path: spec.rayClusterSpec.gcsFaultToleranceOptions.redis*.valueFrom.configMapKeyRef.name, keyField: key}
refuse:
- path: spec.clusterSelector
  because: it would run the job on a RayCluster of the remote that may be somebody else's; use spec.rayClusterSpec
operatorRoles: [spec.rayClusterSpec.enableInTreeAutoscaling]
podOwners:
- {group: ray.io, version: v1, kind: RayCluster, plural: rayclusters}
- {group: batch, version: v1, kind: Job, plural: jobs}
managedBy: spec.managedBy

mergeKeys:
- {path: spec.rayClusterSpec.workerGroupSpecs, key: groupName}
rewrites:
  images: [spec.rayClusterSpec.autoscalerOptions.image]
  addresses: [spec.entrypoint, spec.runtimeEnvYAML]

# An attempt that backoffLimit lets KubeRay repeat is Retrying, never Failed.
succeeded: status.jobDeploymentStatus == "Complete"
failed: status.jobDeploymentStatus in ["Failed", "ValidationFailed"]
statuses:
  # Flyte reads no jobDeploymentStatus as queued, and one that it does not know as an error.
  waiting: {reason: "${reason}", message: "${message}"}
  failed: {jobDeploymentStatus: Failed, jobStatus: FAILED, reason: "${reason}", message: "${message}", endTime: "${now}"}
