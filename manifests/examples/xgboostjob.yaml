# The remote needs Kubeflow's training operator. Its output: kubectl logs -f trees-master-0
# Each pod prints what the operator tells XGBoost. Put your own image and command in their place.
apiVersion: kubeflow.org/v1
kind: XGBoostJob
metadata:
  name: trees
spec:
  xgbReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: Never
      template: &pod
        spec:
          nodeSelector:
            farnode.dev/cluster: east
          containers:
          - name: xgboost
            image: busybox:1.37
            command: [sh, -c, 'echo "rank $RANK of $WORLD_SIZE, tracker $MASTER_ADDR:$MASTER_PORT"']
    Worker:
      replicas: 2
      restartPolicy: Never
      template: *pod
