apiVersion: farnode.dev/v1alpha1
kind: KindDefinition
plugin: rayservice
resource: {group: ray.io, version: v1, kind: RayService, plural: rayservices}

# The demand is one cluster. The second, which KubeRay starts for an upgrade, counts like the pods of an autoscaler.
embeds:
- {builtin: raycluster, spec: spec.rayClusterConfig}
services:
- spec: spec.serveService.spec
  name: spec.serveService.metadata.name
  metadata: [spec.serveService.metadata.annotations.*, spec.serveService.metadata.labels.*]
  # For an incremental upgrade, KubeRay makes a Gateway, or adds a route to any that the remote has.
  ingress: [spec.upgradeStrategy.clusterUpgradeOptions.gateway*]
# KubeRay deploys the applications through the head's dashboard, and asks the head's proxy whether it is healthy.
operatorConnectsTo:
  ray.io/node-type: head
  ray.io/group: headgroup
  ray.io/is-ray-node: "yes"
  ray.io/cluster: "*"
  ray.io/identifier: "*"
  app.kubernetes.io/name: kuberay
  app.kubernetes.io/created-by: kuberay-operator
podOwners:
- {group: ray.io, version: v1, kind: RayCluster, plural: rayclusters}
- {group: batch, version: v1, kind: Job, plural: jobs}
managedBy: spec.managedBy
children:
  resources: [rayclusters.ray.io]
  selector: ray.io/originated-from-crd=RayService
# KubeRay names a cluster in the status before it makes it, so only the cluster's own status counts.
unstarted: >-
  !spec.?suspend.orValue(false) && !status.?activeServiceStatus.?rayClusterStatus.?lastUpdateTime.hasValue() &&
  !status.?pendingServiceStatus.?rayClusterStatus.?lastUpdateTime.hasValue()

rewrites:
  addresses: [spec.serveConfigV2]

# A service runs until it is deleted, so only farnode ends one. KubeRay has no condition Failed.
succeeded: "false"
failed: status.conditions.exists(c, c.type == "Failed" && c.status == "True")
suspended: status.conditions.exists(c, c.type == "Suspended" && c.status == "True")
statuses:
  waiting:
    conditions:
    - {type: Ready, status: "False", reason: "${reason}", message: "${message}", lastTransitionTime: "${created}"}
  failed:
    serviceStatus: ""
    numServeEndpoints: 0
    conditions:
    - {type: Ready, status: "False", reason: "${reason}", message: "${message}", lastTransitionTime: "${now}"}
    - {type: Failed, status: "True", reason: "${reason}", message: "${message}", lastTransitionTime: "${now}"}
# The annotation holds a duration, or seconds. Once the copy has a status, KubeRay keeps it.
deadlines:
- reason: InitializingTimeout
  when: size(status) == 0
  seconds: >-
    [metadata.annotations["ray.io/initializing-timeout"]].map(text, text.matches("^[0-9]+$") ? int(text) : duration(text).getSeconds())
    .filter(seconds, seconds > 0)

sharing:
  serviceSuffixes: [-head-svc, -serve-svc]
  # KubeRay names each RayCluster after the service, with five random characters.
  randomServiceSuffixes: ['-\w{5}-(head-svc|serve-svc|headless)']
