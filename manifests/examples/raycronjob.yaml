# The remote needs a KubeRay with the feature gate RayCronJob.
# The pods of its runs: kubectl get pods -l app=nightly
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: nightly
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      entrypoint: python -c "print(6 * 7)"
      shutdownAfterJobFinishes: true
      ttlSecondsAfterFinished: 300
      rayClusterSpec:
        rayVersion: 2.54.0
        headGroupSpec:
          rayStartParams: {}
          template:
            metadata:
              labels: {app: nightly}
            spec:
              nodeSelector:
                farnode.dev/cluster: east
              containers:
              - name: ray-head
                image: rayproject/ray:2.54.0
                resources:
                  requests: {cpu: 250m, memory: 2Gi}
                  limits: {cpu: "1", memory: 4Gi}
