apiVersion: farnode.dev/v1alpha1
defaultFor:
- spark
kind: Config
network:
  hostServices:
  - name: minio
    namespace: storage
  inbound: true
remote:
  namespace: spark-jobs
