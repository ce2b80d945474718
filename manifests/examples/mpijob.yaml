# The remote needs Kubeflow's training operator. Its output: kubectl logs -f hostnames-launcher
# With --remote-namespace, farnode's config must name this one namespace in host.namespaces.
apiVersion: kubeflow.org/v1
kind: MPIJob
metadata:
  name: hostnames
spec:
  slotsPerWorker: 1
  runPolicy:
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          nodeSelector:
            farnode.dev/cluster: east
          containers:
          - name: mpi
            image: horovod/horovod:0.28.1
            command: [mpirun, --allow-run-as-root, -np, "2", hostname]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: mpi
            image: horovod/horovod:0.28.1
