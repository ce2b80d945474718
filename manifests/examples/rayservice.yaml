# The remote needs KubeRay. With network.inbound, a pod of the host calls it through the Service:
#
#   curl http://greeter
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter
data:
  greeter.py: |
    from ray import serve

    @serve.deployment(ray_actor_options={"num_cpus": 0})
    def greet(request):
        return "hello from Ray Serve"

    app = greet.bind()
---
apiVersion: v1
kind: Service
metadata:
  name: greeter
spec:
  # KubeRay gives the second label to the pods that can take requests.
  selector: {app: greeter, ray.io/serve: "true"}
  ports: [{port: 80, targetPort: 8000}]
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: greeter
spec:
  serveConfigV2: |
    applications:
    - {name: greeter, import_path: "greeter:app"}
  rayClusterConfig:
    rayVersion: 2.54.0
    headGroupSpec:
      rayStartParams: {}
      template:
        metadata:
          labels: {app: greeter}
        spec:
          nodeSelector:
            farnode.dev/cluster: east
          containers:
          - name: ray-head
            image: rayproject/ray:2.54.0
            env:
            - {name: PYTHONPATH, value: /app}
            volumeMounts: [{name: app, mountPath: /app}]
            resources:
              requests: {cpu: 250m, memory: 2Gi}
              limits: {cpu: "1", memory: 4Gi}
          volumes: [{name: app, configMap: {name: greeter}}]
