# Only for webhook.enabled: true. Whoever may create a mutating webhook can change any object on the host.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: farnode-webhook
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  verbs: [create]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [farnode-east] # one for each node
  verbs: [get, list, watch, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: farnode-webhook
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: farnode-webhook}
subjects:
- {kind: ServiceAccount, name: farnode, namespace: farnode}
