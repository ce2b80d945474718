# The remote needs KubeRay. With network.inbound, a pod of the host submits a job through the Service:
#
#   ray job submit --address http://shared-dashboard:8265 -- python -c "print(6 * 7)"
apiVersion: v1
kind: Service
metadata:
  name: shared-dashboard
spec:
  selector: {ray.io/cluster: shared, ray.io/node-type: head}
  ports: [{port: 8265}]
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: shared
spec:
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
    minReplicas: 0
    maxReplicas: 4
    rayStartParams: {}
    template:
      spec:
        containers:
        - name: ray-worker
          image: rayproject/ray:2.54.0
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "1", memory: 2Gi}
