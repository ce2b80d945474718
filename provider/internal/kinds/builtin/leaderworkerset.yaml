apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: leaderworkerset
resource: {group: leaderworkerset.x-k8s.io, version: v1, kind: LeaderWorkerSet, plural: leaderworkersets}

pods:
- template: spec.leaderWorkerTemplate.leaderTemplate
  demand:
    count: spec.?replicas.orValue(1)
# Without a template of its own, the leader is made from this one.
- template: spec.leaderWorkerTemplate.workerTemplate
  demand:
    count: 'spec.?replicas.orValue(1) * math.greatest(group.?size.orValue(1) - (has(group.leaderTemplate) ? 1 : 0), 0)'
references:
- {to: NodeLabel, path: 'metadata.annotations["leaderworkerset.sigs.k8s.io/*exclusive-topology"]'}
# The operator's webhook reads them from each pod, so they work in a template too.
- {to: NodeLabel, path: 'spec.leaderWorkerTemplate.*Template.metadata.annotations["leaderworkerset.sigs.k8s.io/*exclusive-topology"]'}
- {to: StorageClass, path: 'spec.leaderWorkerTemplate.volumeClaimTemplates[].spec.storageClassName'}
- {to: Object, kind: VolumeAttributesClass, path: 'spec.leaderWorkerTemplate.volumeClaimTemplates[].spec.volumeAttributesClassName'}
operatorClaims: [{path: spec.leaderWorkerTemplate.volumeClaimTemplates}]
refuse:
- path: spec.leaderWorkerTemplate.volumeClaimTemplates[].spec.dataSource*
  because: it would name a snapshot or a claim of the remote; leave it out
- path: spec.leaderWorkerTemplate.volumeClaimTemplates[].spec.volumeName
  because: it would name a volume of the remote; leave it out
- path: spec.leaderWorkerTemplate.volumeClaimTemplates[].spec.selector
  because: it would pick a volume of the remote; leave it out
# The set owns the leaders' StatefulSet, and each leader that of its workers.
podOwners:
- {group: apps, version: v1, kind: StatefulSet, plural: statefulsets}
- {version: v1, kind: Pod, plural: pods}
# An operator on the host takes a leader's shadow for a leader, and would make workers for it.
children:
  resources: [statefulsets.apps]
  selector: leaderworkerset.sigs.k8s.io/name
  nameLabel: leaderworkerset.sigs.k8s.io/name
# A set has no suspend, so Kueue gates its pods.
queueLabels:
- metadata.labels
- spec.leaderWorkerTemplate.leaderTemplate.metadata.labels
- spec.leaderWorkerTemplate.workerTemplate.metadata.labels

# A set runs until it is deleted, so only farnode ends one. The operator has no condition Failed.
succeeded: "false"
failed: status.conditions.exists(c, c.type == "Failed" && c.status == "True")
statuses:
  waiting:
    conditions:
    - {type: Available, status: "False", reason: "${reason}", message: "${message}", lastTransitionTime: "${created}"}
  failed:
    replicas: 0
    readyReplicas: 0
    updatedReplicas: 0
    conditions:
    - {type: Available, status: "False", reason: "${reason}", message: "${message}", lastTransitionTime: "${now}"}
    - {type: Failed, status: "True", reason: "${reason}", message: "${message}", lastTransitionTime: "${now}"}

sharing:
  jobLabels: [leaderworkerset.sigs.k8s.io/name]
  # One headless Service for the set, or one for each group.
  serviceSuffixes: ['', '-\d+']
