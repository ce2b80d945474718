apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: raycronjob
resource: {group: ray.io, version: v1, kind: RayCronJob, plural: raycronjobs}

scheduled: true
embeds:
- {builtin: ray, spec: spec.jobTemplate.spec, metadata: spec.jobTemplate.metadata}
podOwners:
- {group: ray.io, version: v1, kind: RayJob, plural: rayjobs}
- {group: ray.io, version: v1, kind: RayCluster, plural: rayclusters}
- {group: batch, version: v1, kind: Job, plural: jobs}
children:
  resources: [rayjobs.ray.io]
  selector: ray.io/cronjob-name

# It fires until it is deleted, so only farnode ends one. The status has no field but this time, and no run is due after it.
succeeded: "false"
failed: status.lastScheduleTime == "9999-01-01T00:00:00Z"
statuses:
  failed: {lastScheduleTime: "9999-01-01T00:00:00Z"}

sharing:
  # A run is named after its minute, and its RayCluster has five random characters more.
  randomServiceSuffixes: ['-\d+(-\w{5})?-head-svc']
