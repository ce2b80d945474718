apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: scheduledspark
resource: {group: sparkoperator.k8s.io, version: v1beta2, kind: ScheduledSparkApplication, plural: scheduledsparkapplications}

scheduled: true
embeds:
- {builtin: spark, spec: spec.template}
# A run gets the schedule's labels.
queueLabels: [metadata.labels]
refuse:
- path: spec.template.suspend
  matching: ^true$
  because: each run would stay suspended on the remote, where nothing resumes it; suspend the schedule instead
podOwners:
- {group: sparkoperator.k8s.io, version: v1beta2, kind: SparkApplication, plural: sparkapplications}
- {version: v1, kind: Pod, plural: pods}
# The schedule owns its runs, but not as their controller.
children:
  resources: [sparkapplications.sparkoperator.k8s.io]
  selector: sparkoperator.k8s.io/scheduled-app-name
  nameLabel: sparkoperator.k8s.io/scheduled-app-name

# It fires until it is deleted, so only farnode ends one. The operator has no state Failed, and an edit mends FailedValidation.
succeeded: "false"
failed: status.scheduleState == "Failed"
statuses:
  waiting: {reason: "${reason}: ${message}"}
  failed: {scheduleState: Failed, reason: "${reason}: ${message}"}

sharing:
  # The operator deletes the old applications that have this label, whoever owns them.
  jobLabels: [sparkoperator.k8s.io/scheduled-app-name]
  # A run is named after its time.
  randomServiceSuffixes: ['-\d+-ui-svc']
