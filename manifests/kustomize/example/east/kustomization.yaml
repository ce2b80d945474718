resources:
- ../../base
components:
- ../../node
configMapGenerator:
- name: farnode-east
  namespace: farnode
  files: [config.yaml]
  options:
    # With a hash in its name, every change of the config would replace the pods.
    disableNameSuffixHash: true
    labels: {app.kubernetes.io/name: farnode, farnode.dev/node: east}
