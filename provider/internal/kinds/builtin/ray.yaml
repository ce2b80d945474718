apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: ray
resource: {group: ray.io, version: v1, kind: RayJob, plural: rayjobs}

pods:
- template: spec.rayClusterSpec.headGroupSpec.template
- template: spec.rayClusterSpec.workerGroupSpecs[].template
- template: spec.submitterPodTemplate
podOwners:
- {group: ray.io, version: v1, kind: RayCluster, plural: rayclusters}
- {group: batch, version: v1, kind: Job, plural: jobs}
managedBy: spec.managedBy

succeeded: status.jobDeploymentStatus == "Complete"
failed: status.jobDeploymentStatus in ["Failed", "ValidationFailed"]
statuses:
  waiting: {reason: "${reason}", message: "${message}"}
  failed: {jobDeploymentStatus: Failed, jobStatus: FAILED, reason: "${reason}", message: "${message}", endTime: "${now}"}
