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
- template: spec.workerGroupSpecs[].template
  labels: ['spec.workerGroupSpecs[].labels']
  demand:
    count: >-
      group.?suspend.orValue(false) ? 0 : math.greatest(group.?numOfHosts.orValue(1), 1) *
      math.least(math.greatest(group.?replicas.orValue(0), group.?minReplicas.orValue(0)), group.?maxReplicas.orValue(2147483647))
    adds:
    - '{"initContainers": [{"name": "wait-gcs-ready", "resources": {"limits": {"cpu": "200m", "memory": "256Mi"}}}]}'
podFields:
  env: [spec.autoscalerOptions.env]
  envFrom: [spec.autoscalerOptions.envFrom]
  securityContext: [spec.autoscalerOptions.securityContext]
references:
# The user name and the password for Redis.
- {to: Secret, path: spec.gcsFaultToleranceOptions.redis*.valueFrom.secretKeyRef.name, keyField: key}
- {to: ConfigMap, path: spec.gcsFaultToleranceOptions.redis*.valueFrom.configMapKeyRef.name, keyField: key}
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
operatorRoles: [spec.enableInTreeAutoscaling]
managedBy: spec.managedBy

mergeKeys:
- {path: spec.workerGroupSpecs, key: groupName}
rewrites:
  images: [spec.autoscalerOptions.image]

# A cluster runs until it is deleted.
succeeded: "false"
failed: status.state == "failed"
statuses:
  waiting: {reason: "${message}"}
  failed: {state: failed, reason: "${message}"}
