# The remote needs KubeRay. One template that selects the node sends the whole job.
# Its output: kubectl logs -f -l job-name=squares
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: squares
spec:
  entrypoint: >-
    python -c "import ray; square = ray.remote(lambda n: n * n); print(ray.get([square.remote(n) for n in range(5)]))"
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  rayClusterSpec:
    rayVersion: 2.54.0
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          nodeSelector:
            farnode.dev/cluster: east
          containers:
          - name: ray-head
            image: rayproject/ray:2.54.0
            resources:
              requests: {cpu: 250m, memory: 2Gi}
              limits: {cpu: "1", memory: 4Gi}
    workerGroupSpecs:
    - groupName: workers
      replicas: 1
      minReplicas: 1
      maxReplicas: 1
      rayStartParams: {}
      template:
        spec:
          containers:
          - name: ray-worker
            image: rayproject/ray:2.54.0
            resources:
              requests: {cpu: 250m, memory: 1Gi}
              limits: {cpu: "1", memory: 2Gi}
