apiVersion: farnode.dev/v1alpha1
defaultFor:
- spark
kind: Config
network:
  hostAPI:
  - namespace: argo
    serviceAccount: workflow
  hostServices:
  - name: minio
    namespace: storage
  inbound: true
remote:
  namespace: spark-jobs
