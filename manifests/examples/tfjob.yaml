# The remote needs Kubeflow's training operator. Its output: kubectl logs -f replicas-worker-0
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: replicas
spec:
  tfReplicaSpecs:
    Worker:
      replicas: 2
      restartPolicy: Never
      template:
        spec:
          nodeSelector:
            farnode.dev/cluster: east
          containers:
          - name: tensorflow
            image: tensorflow/tensorflow:2.18.0
            command:
            - python
            - -c
            - |
              import tensorflow as tf

              strategy = tf.distribute.MultiWorkerMirroredStrategy()
              print("replicas:", strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), axis=None))
