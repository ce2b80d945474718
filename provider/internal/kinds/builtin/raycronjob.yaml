apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: raycronjob
resource: {group: ray.io, version: v1, kind: RayCronJob, plural: raycronjobs}

scheduled: true
embeds:
- {builtin: ray, spec: spec.jobTemplate.spec, metadata: spec.jobTemplate.metadata}
queueLabels: [metadata.labels, spec.jobTemplate.metadata.labels]
refuse:
- path: spec.jobTemplate.spec.suspend
  matching: ^true$
  because: each run would stay suspended on the remote, where nothing resumes it; suspend the schedule instead
podOwners:
- {group: ray.io, version: v1, kind: RayJob, plural: rayjobs}
- {group: ray.io, version: v1, kind: RayCluster, plural: rayclusters}
- {group: batch, version: v1, kind: Job, plural: jobs}
children:
  resources: [rayjobs.ray.io]
  selector: ray.io/cronjob-name

# It has no outcomes, and its status has no field for a reason. So only events say why one waits or is lost.

sharing:
  # A run is named after its minute, and its RayCluster has five random characters more.
  randomServiceSuffixes: ['-\d+(-\w{5})?-head-svc']
