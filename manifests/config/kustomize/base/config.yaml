apiVersion: farnode.dev/v1alpha1
kind: Config
metadata:
  name: farnode
rewrites:
  images:
  - {from: registry.example.com, to: mirror.example.com}
  - {from: vendor.example.com, to: mirror.example.com/vendor}
mappings:
  serviceAccounts:
  - {namespace: team-a, name: trainer, remote: a}
  - {namespace: team-b, name: trainer, remote: b}
overlays:
- name: cost-centre
  patch:
    metadata:
      labels: {example.com/cost-centre: ml}
- name: spot
  target: {podSpecs: true}
  patch:
    tolerations:
    - {key: example.com/spot, operator: Exists}
