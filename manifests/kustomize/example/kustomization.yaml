# Two remotes. Store each one's kubeconfig in the Secret farnode-east or farnode-west, under the key kubeconfig.
resources:
- namespace.yaml
- east
- west
# One set of admission policies for all nodes, in place of a set for each.
components:
- ../common-policies
- ../common-policies/inbound
images:
- {name: farnode, newName: registry.example.com/farnode, newTag: v0.1.0}
