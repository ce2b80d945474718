apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: trainjob
resource: {group: trainer.kubeflow.org, version: v1alpha1, kind: TrainJob, plural: trainjobs}

# A TrainJob has no template. Its pods are its runtime's, and each release of Trainer has another way to override them.
pods:
- template: spec.runtimePatches[].trainingRuntimeSpec.template.spec.replicatedJobs[].template.spec.template # from 2.2
  override:
    of: spec.runtimePatches[].trainingRuntimeSpec.template.spec.replicatedJobs[].name
    addUnder: {manager: farnode.dev/pods}
    fields: [serviceAccountName, imagePullSecrets, nodeSelector, affinity, tolerations, schedulingGates, volumes, containers, initContainers,
      securityContext, terminationGracePeriodSeconds]
    containerFields: [env, volumeMounts, securityContext]
- template: spec.podTemplateOverrides[] # 2.1
  override:
    of: spec.podTemplateOverrides[].targetJobs[].name
    fields: [serviceAccountName, imagePullSecrets, nodeSelector, affinity, tolerations, schedulingGates, volumes, containers, initContainers]
    containerFields: [env, volumeMounts]
- spec: spec.podSpecOverrides[] # 2.0
  override:
    of: spec.podSpecOverrides[].targetJobs[].name
    fields: [serviceAccountName, nodeSelector, tolerations, schedulingGates, volumes, containers, initContainers]
    containerFields: [env, volumeMounts]
optionalFields: [spec.runtimePatches, spec.podTemplateOverrides, spec.podSpecOverrides, spec.labels, spec.annotations, spec.activeDeadlineSeconds]

runtime:
  missing: must be created before the TrainJob is created
  # From 2.2 on, Trainer merges a patch before it looks for the patch's job, and so finds any. The probes serve those releases.
  unknownPod: must not have targetJob that doesn't exist
  pods:
  - name: dataset-initializer
    when: has(spec.initializer.dataset)
    probe: {path: spec.initializer.dataset, value: {}, passes: true, refusal: must have .* with name - .* the dataset-initializer job}
    container: dataset-initializer
    env: spec.initializer.dataset.env
    demand: {name: key, after: '[]'}
  - name: model-initializer
    when: has(spec.initializer.model)
    probe: {path: spec.initializer.model, value: {}, passes: true, refusal: must have .* with name - .* the model-initializer job}
    container: model-initializer
    env: spec.initializer.model.env
    demand: {name: key, after: '[]'}
  # Only the runtimes for MPI have one, and those of Trainer count it among numNodes.
  - name: launcher
    when: "false"
    probe: {path: spec.trainer.env, value: [{name: OMPI_MCA_orte_default_hostfile}], refusal: must not have reserved envs}
    container: node
    env: spec.trainer.env
    demand: {count: "0"}
  - name: node
    # It then runs the job's own code, so it must not miss the mapped account.
    sureWhen: has(spec.trainer)
    container: node
    env: spec.trainer.env
    demand:
      count: spec.?trainer.?numNodes.orValue(1)
      resources:
      - '{?"requests": spec.?trainer.?resourcesPerNode.?requests, ?"limits": spec.?trainer.?resourcesPerNode.?limits}'
      name: key
      after: '["dataset-initializer", "model-initializer"]'

podFields:
  env: [spec.trainer.env, spec.initializer.dataset.env, spec.initializer.model.env]
  resources: [spec.trainer.resourcesPerNode]
references:
- {to: Object, path: spec.runtimeRef.name, kind: ClusterTrainingRuntime, kindField: kind, sharedKinds: [ClusterTrainingRuntime]}
- {to: Secret, path: spec.initializer.dataset.secretRef.name}
- {to: Secret, path: spec.initializer.model.secretRef.name}
- to: NodeLabel
  path: spec.runtimePatches[].trainingRuntimeSpec.template.metadata.annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"]
- to: NodeLabel
  path: spec.runtimePatches[].trainingRuntimeSpec.template.spec.replicatedJobs[].template.metadata.annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"]
- to: NodeLabel
  path: spec.runtimePatches[].trainingRuntimeSpec.template.spec.replicatedJobs[].template.spec.template.metadata.annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"]
- to: NodeLabel
  path: spec.podTemplateOverrides[].metadata.annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"]
- to: NodeLabel
  path: spec.annotations["alpha.jobset.sigs.k8s.io/exclusive-topology"]
# The runtime's containers may mount any volume of an override.
operatorMounts: ["*"]
rewrites:
  images: [spec.trainer.image]
  addresses:
  - spec.trainer.command[]
  - spec.trainer.args[]
  - spec.initializer.dataset.storageUri
  - spec.initializer.model.storageUri
childMetadata: [spec.labels, spec.annotations]
mergeKeys:
- {path: spec.runtimePatches, key: manager}
- {path: "spec.runtimePatches[].trainingRuntimeSpec.template.spec.replicatedJobs", key: name}

podOwners:
- {group: jobset.x-k8s.io, version: v1alpha2, kind: JobSet, plural: jobsets}
- {group: batch, version: v1, kind: Job, plural: jobs}
# The first pod of each replicated job. Only the pods of an indexed Job have an index.
drivers:
- jobset.sigs.k8s.io/replicatedjob-name,jobset.sigs.k8s.io/job-index=0,batch.kubernetes.io/job-completion-index=0
- jobset.sigs.k8s.io/replicatedjob-name,jobset.sigs.k8s.io/job-index=0,!batch.kubernetes.io/job-completion-index
managedBy: spec.managedBy
managedByDefault: trainer.kubeflow.org/trainjob-controller
children:
  # Trainer gives its JobSet no label to select by.
  resources: [jobsets.jobset.x-k8s.io]
  # Trainer takes any JobSet of the job's name for its own, and would report that one's end.
  sameName: [JobSet]

succeeded: status.conditions.exists(c, c.type == "Complete" && c.status == "True")
failed: status.conditions.exists(c, c.type == "Failed" && c.status == "True")
# Trainer sets the condition as soon as it has asked its JobSet to stop.
suspended: >-
  status.conditions.exists(c, c.type == "Suspended" && c.status == "True") &&
  status.?jobsStatus.orValue([]).all(job, job.?active.orValue(0) == 0)
statuses:
  waiting:
    conditions:
    # kubectl prints the type of the last condition as the job's state.
    - {type: Pending, status: "True", reason: "${reason}", message: "${message}", lastTransitionTime: "${created}"}
  failed:
    conditions:
    - {type: Failed, status: "True", reason: "${reason}", message: "${message}", lastTransitionTime: "${now}"}
deadlines:
- seconds: spec.activeDeadlineSeconds

afterEnd:
  edits: [metadata.labels, metadata.annotations]
  because: Trainer may take a failed job up again after an edit

sharing:
  jobLabels: [jobset.sigs.k8s.io/jobset-name]
  serviceSuffixes: ['']
