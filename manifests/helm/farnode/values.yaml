# The name of the virtual node. The default is the release's name.
nodeName: ""

# The remote's kubeconfig: its text (--set-file kubeconfig=FILE), or a Secret in this namespace with the key kubeconfig.
kubeconfig: ""
existingSecret: ""

# farnode's config file, as docs/reference/configuration.md describes it. The RBAC rules on the host follow from it.
config: {}
#  remote:
#    namespace: borrowed
#  enabledPlugins: [ray, spark]

# Kind definitions of your own, by file name (--set-file 'plugins.sweep\.yaml=FILE').
plugins: {}

image:
  repository: farnode
  # The default is the chart's appVersion.
  tag: ""
  # Names of Secrets.
  pullSecrets: []

# One leads, and the others stand by.
replicas: 2
# text or json.
logFormat: text
# Keep farnode to its own node, and users from forging its records. All releases have one set in common, which stays until the last farnode leave.
admissionPolicies: true

# Keep workloads' logs on a volume: the size of a claim to make, or a claim in this namespace. It sets config.logs.keep.dir.
logVolume:
  size: ""
  existingClaim: ""
  # Unless the claim is ReadWriteMany, one replica runs, and an upgrade stops it before the next starts.
  readWriteMany: false

resources:
  requests:
    cpu: 100m
    memory: 128Mi
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}

# For runtime plugins, certificate files and what a kubeconfig's exec plugin needs.
extraEnv: []
extraContainers: []
extraVolumes: []
extraVolumeMounts: []
