resources:
- ../../base
- accounts.yaml
components:
- ../../host-api
- ../../host-services
- ../../inbound
- ../../node
configMapGenerator:
- name: farnode-west
  namespace: farnode
  files: [config.yaml]
  options:
    labels: {app.kubernetes.io/name: farnode, farnode.dev/node: west}
