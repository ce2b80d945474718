apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: dask
resource: {group: kubernetes.dask.org, version: v1, kind: DaskJob, plural: daskjobs}

pods:
- spec: spec.job.spec
  labels: [metadata.labels, spec.job.metadata.labels]
  annotations: [metadata.annotations, spec.job.metadata.annotations]
- spec: spec.cluster.spec.scheduler.spec
  labels: [metadata.labels, spec.cluster.spec.scheduler.metadata.labels]
  annotations: [metadata.annotations, spec.cluster.spec.scheduler.metadata.annotations]
- spec: spec.cluster.spec.worker.spec
  labels: [metadata.labels, spec.cluster.spec.worker.metadata.labels]
  annotations: [metadata.annotations, spec.cluster.spec.worker.metadata.annotations]
  demand:
    count: group.?replicas.orValue(1)
services:
- spec: spec.cluster.spec.scheduler.service
  jobLabel: dask.org/cluster-name
  # The operator gives the Service its pods' annotations, so only those that are known to publish one can go.
  metadata:
  - metadata.annotations["external-dns.*"]
  - metadata.annotations["tailscale.com/*"]
  - spec.cluster.spec.scheduler.metadata.annotations["external-dns.*"]
  - spec.cluster.spec.scheduler.metadata.annotations["tailscale.com/*"]
# The operator asks the scheduler which workers to retire.
operatorConnectsTo: {dask.org/component: scheduler, dask.org/cluster-name: "*"}
podOwners:
- {group: kubernetes.dask.org, version: v1, kind: DaskCluster, plural: daskclusters}
- {group: kubernetes.dask.org, version: v1, kind: DaskWorkerGroup, plural: daskworkergroups}
- {group: apps, version: v1, kind: Deployment, plural: deployments}
- {group: apps, version: v1, kind: ReplicaSet, plural: replicasets}
drivers: [dask.org/component=job-runner, dask.org/component=scheduler]
children:
  resources: [daskclusters.kubernetes.dask.org, pods]
  selector: dask.org/cluster-name

succeeded: status.jobStatus == "Successful"
failed: status.jobStatus == "Failed"
# The status has no field for a reason, so only events give it.
statuses:
  # The CRD requires jobStatus, and JobCreated would make an operator on the host start the job.
  waiting: {jobStatus: ""}
  failed: {jobStatus: Failed, endTime: "${now}"}

afterEnd:
  edits: [metadata.labels, metadata.annotations]
  because: its operator ignores that once a job has ended
  remains: [{kind: DaskCluster, name: status.clusterName}]

sharing:
  jobLabels: [dask.org/cluster-name, dask.org/workergroup-name]
  serviceSuffixes: [-scheduler]
