# The remote needs Kubeflow's training operator. Its output: kubectl logs -f mesh-worker-0
# Each pod prints what the operator tells JAX. Put your own image and command in their place.
apiVersion: kubeflow.org/v1
kind: JAXJob
metadata:
  name: mesh
spec:
  jaxReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          nodeSelector:
            farnode.dev/cluster: east
          containers:
          - name: jax
            image: busybox:1.37
            command: [sh, -c, 'echo "process $PROCESS_ID of $NUM_PROCESSES, coordinator $COORDINATOR_ADDRESS:$COORDINATOR_PORT"']
