# One Role for each namespace in network.hostAPI. It names the listed accounts, and no other.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: farnode-west
  namespace: argo
  labels: {app.kubernetes.io/name: farnode, farnode.dev/node: west}
rules:
- {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [workflow], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: farnode-west
  namespace: argo
  labels: {app.kubernetes.io/name: farnode, farnode.dev/node: west}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: farnode-west}
subjects:
- {kind: ServiceAccount, name: farnode-west, namespace: farnode}
