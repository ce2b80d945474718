apiVersion: farnode.dev/v1alpha1
kind: Config
metadata:
  name: farnode
nodeName: east
rewrites:
  images:
  - {from: registry.example.com, to: east.mirror.example.com}
mappings:
  serviceAccounts:
  - {namespace: team-b, name: trainer, remote: east-b}
overlays:
- name: spot
  $patch: delete
