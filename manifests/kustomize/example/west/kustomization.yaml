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
    # With a hash in its name, every change of the config would replace the pods.
    disableNameSuffixHash: true
    labels: {app.kubernetes.io/name: farnode, farnode.dev/node: west}
