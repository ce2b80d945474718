# The remote needs Kubeflow's training operator. Its output: kubectl logs -f collective-worker-0
# Each pod prints what the operator tells PaddlePaddle. Put your own image and command in their place.
apiVersion: kubeflow.org/v1
kind: PaddleJob
metadata:
  name: collective
spec:
  paddleReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          nodeSelector:
            farnode.dev/cluster: east
          containers:
          - name: paddle
            image: busybox:1.37
            command: [sh, -c, 'echo "one of $PADDLE_NNODES, master $PADDLE_MASTER"']
