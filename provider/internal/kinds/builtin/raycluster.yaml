# The definitions of RayJob and RayService embed this one.
apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: raycluster
resource: {group: ray.io, version: v1, kind: RayCluster, plural: rayclusters}

pods:
- template: spec.headGroupSpec.template
  labels: [spec.headGroupSpec.labels]
  needsToken: spec.enableInTreeAutoscaling
  demand:
    adds:
    - >-
      !spec.?enableInTreeAutoscaling.orValue(false) ? {} : {"containers": [{"name": "autoscaler", "resources":
      spec.?autoscalerOptions.?resources.orValue({"limits": {"cpu": "500m", "memory": "512Mi"}})}]}
    - &collector >-
      !spec.?historyServerOptions.?collectorOptions.hasValue() ? {} : {"containers": [{"name": "ray-history-collector",
      "resources": spec.historyServerOptions.collectorOptions.?resources.orValue(
      {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "256Mi"}})}]}
- template: spec.workerGroupSpecs[].template
  labels: ['spec.workerGroupSpecs[].labels']
  demand:
    count: >-
      group.?suspend.orValue(false) ? 0 : math.greatest(group.?numOfHosts.orValue(1), 1) *
      math.least(math.greatest(group.?replicas.orValue(0), group.?minReplicas.orValue(0)), group.?maxReplicas.orValue(2147483647))
    adds:
    - '{"initContainers": [{"name": "wait-gcs-ready", "resources": {"limits": {"cpu": "200m", "memory": "256Mi"}}}]}'
    - *collector
podFields:
  env: [spec.autoscalerOptions.env, spec.historyServerOptions.collectorOptions.env]
  envFrom: [spec.autoscalerOptions.envFrom]
  securityContext:
  - spec.autoscalerOptions.securityContext
  - spec.historyServerOptions.collectorOptions.securityContext
references:
- {to: Secret, path: spec.authOptions.secretName}
# The user name and the password for Redis.
- {to: Secret, path: spec.gcsFaultToleranceOptions.redis*.valueFrom.secretKeyRef.name, keyField: key}
- {to: ConfigMap, path: spec.gcsFaultToleranceOptions.redis*.valueFrom.configMapKeyRef.name, keyField: key}
- {to: PersistentVolumeClaim, path: spec.gcsFaultToleranceOptions.storage.claimName}
- {to: StorageClass, path: spec.gcsFaultToleranceOptions.storage.storageClassName}
- {to: Secret, path: 'spec.headGroupSpec.ingressOptions.tls[].secretName'}
- {to: NodeLabel, path: 'spec.workerGroupSpecs[].labelRefs[].valueFrom.nodeRef.fieldPath', format: fieldPath}
# With Volcano, KubeRay gives the pods this class.
- {to: PriorityClass, path: 'metadata.labels["ray.io/priority-class-name"]'}
services:
- type: spec.headGroupSpec.serviceType
  spec: spec.headGroupSpec.headService.spec
  name: spec.headGroupSpec.headService.metadata.name
  metadata:
  - spec.headServiceAnnotations.*
  - spec.headGroupSpec.headService.metadata.annotations.*
  - spec.headGroupSpec.headService.metadata.labels.*
  ingressSwitch: spec.headGroupSpec.enableIngress
  ingress:
  - spec.headGroupSpec.ingressOptions
  # NetworkPolicies add up, so these rules would open what the remote's own have closed.
  - spec.networkPolicy.*.*Rules
  - spec.networkPolicy.workerGroups[].*Rules
harmless:
- {path: spec.headGroupSpec.rayStartParams, because: &options its keys are options of ray start}
- {path: 'spec.workerGroupSpecs[].rayStartParams', because: *options}
- {path: spec.headGroupSpec.resources, because: &resources its keys are Ray's own resources}
- {path: 'spec.workerGroupSpecs[].resources', because: *resources}
operatorRoles: [spec.enableInTreeAutoscaling]
# KubeRay makes the claim CLUSTER-gcs-pvc, or adopts any that has the name.
operatorClaims:
- {path: spec.gcsFaultToleranceOptions.backend, matching: ^rocksdb$, unless: [spec.gcsFaultToleranceOptions.storage.claimName]}
operatorMounts: [ray-logs, shared-mem]
# The Job empties Redis when a cluster with fault tolerance is deleted.
podOwners:
- {group: batch, version: v1, kind: Job, plural: jobs}
managedBy: spec.managedBy
children:
  resources: [pods]
  selector: ray.io/cluster
unstarted: >-
  !spec.?suspend.orValue(false) && status.?head.?podName.orValue("") == "" && status.?availableWorkerReplicas.orValue(0) == 0 &&
  status.?state.orValue("") != "ready"

mergeKeys:
- {path: spec.workerGroupSpecs, key: groupName}
rewrites:
  images: [spec.autoscalerOptions.image, spec.historyServerOptions.collectorOptions.image]
  addresses: [spec.gcsFaultToleranceOptions.redisAddress]

# A cluster runs until it is deleted, so only farnode ends one. Old releases of KubeRay say failed too, and then try again.
succeeded: "false"
failed: 'status.state == "failed" && status.reason.startsWith("farnode: ")'
# The state still says suspended after a resume, until all pods are ready.
suspended: status.conditions.exists(c, c.type == "RayClusterSuspended" && c.status == "True")
statuses:
  waiting: {reason: "${reason}: ${message}"}
  failed:
    state: failed
    reason: "farnode: ${reason}: ${message}"
    conditions:
    - {type: HeadPodReady, status: "False", reason: "${reason}", message: "${message}", lastTransitionTime: "${now}"}

sharing:
  jobLabels: [ray.io/cluster]
  serviceSuffixes: [-head-svc, -serve-svc, -headless]
  # The cluster of a RayJob or a RayService has a random name, so those need no such entry.
  refuse:
  - path: spec.authOptions.mode
    matching: ^token$
    unless: [spec.authOptions.secretName, spec.authOptions.enableK8sTokenAuth]
    because: KubeRay would take the token from any Secret that has the cluster's name, even another tenant's
