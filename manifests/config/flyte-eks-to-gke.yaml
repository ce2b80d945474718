# yaml-language-server: $schema=../schema/config.schema.json
# Flyte runs on EKS, and its tasks run on GKE. Put your own names for those under example.com.
apiVersion: farnode.dev/v1alpha1
kind: Config
nodeName: gke
rewrites:
  images:
  - {from: ecr.example.com/ml, to: gar.example.com/project/ml}
  nodeLabels:
  - from: k8s.amazonaws.com/accelerator
    to: cloud.google.com/gke-accelerator
    values: {nvidia-a100: nvidia-tesla-a100}
  - from: eks.amazonaws.com/capacityType
    to: cloud.google.com/gke-provisioning
    values: {SPOT: spot, ON_DEMAND: standard}
  # Tasks call back to Flyte and its object store, which the remote reaches only from outside.
  addresses:
  - {from: "flyte-grpc.flyte:8089", to: "flyte.example.com:443"}
  - {from: "http://minio.flyte.svc.cluster.local:9000", to: "https://store.example.com"}
overlays:
- name: ml-nodes
  target: {podSpecs: true}
  patch:
    tolerations:
    - {key: example.com/ml, operator: Exists}
