apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: sweep
resource: {group: ml.example.com, version: v1, kind: Sweep, plural: sweeps}

pods:
- template: spec.trialTemplate
  demand:
    count: spec.?parallelism.orValue(1)
references:
- {to: Secret, path: spec.results.secretName}
# The label that the operator gives its pods.
children:
  selector: ml.example.com/sweep
sharing:
  jobLabels: [ml.example.com/sweep]

succeeded: status.phase == "Succeeded"
failed: status.phase == "Failed"
statuses:
  waiting: {message: "${message}"}
  failed: {phase: Failed, message: "${message}"}
