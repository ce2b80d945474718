apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: shared
spec:
  headGroupSpec:
    template:
      spec:
        nodeSelector:
          farnode.dev/cluster: east
        containers:
        - {name: ray-head, image: "rayproject/ray:2.54.0"}
  workerGroupSpecs:
  - groupName: workers
    replicas: 2
    template:
      spec:
        containers:
        - {name: ray-worker, image: "rayproject/ray:2.54.0"}
