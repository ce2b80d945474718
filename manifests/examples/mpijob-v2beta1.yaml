# The remote needs Kubeflow's MPI operator. Its output: kubectl logs -f -l job-name=pi-launcher
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: pi
spec:
  slotsPerWorker: 1
  sshAuthMountPath: /home/mpiuser/.ssh
  runPolicy:
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          nodeSelector:
            farnode.dev/cluster: east
          securityContext: {runAsUser: 1000}
          containers:
          - name: launcher
            image: mpioperator/mpi-pi:openmpi
            command: [mpirun, -n, "2", /home/mpiuser/pi]
    Worker:
      replicas: 2
      template:
        spec:
          securityContext: {runAsUser: 1000}
          containers:
          - name: worker
            image: mpioperator/mpi-pi:openmpi
            command: [/usr/sbin/sshd, -De, -f, /home/mpiuser/.sshd_config]
