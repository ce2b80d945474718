# The remote needs JobSet's controller. One template that selects the node sends the whole set.
# Its output: kubectl logs -f -l jobset.sigs.k8s.io/jobset-name=count
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: count
spec:
  replicatedJobs:
  - name: workers
    replicas: 2
    template:
      spec:
        backoffLimit: 0
        template:
          spec:
            nodeSelector:
              farnode.dev/cluster: east
            restartPolicy: Never
            containers:
            - name: main
              image: busybox:1.37
              command: [seq, "3"]
