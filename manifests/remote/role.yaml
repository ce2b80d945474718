# All that farnode needs on the remote. Apply it in the namespace that farnode may use.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: farnode
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: farnode
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [secrets, configmaps, services]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [""]
  resources: [events, resourcequotas]
  verbs: [list, watch]
# kubectl logs, exec, attach, cp, port-forward, debug and top, and in-place resize.
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [pods/exec, pods/attach, pods/portforward]
  verbs: [get, create]
- apiGroups: [""]
  resources: [pods/ephemeralcontainers, pods/resize]
  verbs: [patch]
- apiGroups: [metrics.k8s.io]
  resources: [pods]
  verbs: [list]
# Plugins. Leave out those that you do not send here.
- apiGroups: [ray.io]
  resources: [rayjobs]
  verbs: &forward [get, list, watch, create, update, patch, delete]
- apiGroups: [sparkoperator.k8s.io]
  resources: [sparkapplications]
  verbs: *forward
- apiGroups: [kubernetes.dask.org]
  resources: [daskjobs]
  verbs: *forward
- apiGroups: [kubeflow.org]
  resources: [pytorchjobs, tfjobs, mpijobs]
  verbs: *forward
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: *forward
# The owners between a job and its pods, for shadows.
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [get]
- apiGroups: [kubernetes.dask.org]
  resources: [daskclusters, daskworkergroups]
  verbs: [get]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments, replicasets]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: farnode
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: farnode}
subjects:
- {kind: ServiceAccount, name: farnode}
