# The remote needs the Spark operator, and an account "spark" that may manage pods, services,
# configmaps and persistentvolumeclaims. farnode's config must let the job use that account:
#
#   mappings:
#     serviceAccounts: [{name: spark}]
#
# Its output: kubectl logs -f squares-driver
apiVersion: v1
kind: ConfigMap
metadata:
  name: squares
data:
  squares.py: |
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.getOrCreate()
    print("sum of squares:", spark.sparkContext.parallelize(range(1000), 4).map(lambda n: n * n).sum())
    spark.stop()
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: squares
spec:
  type: Python
  mode: cluster
  sparkVersion: 4.1.2
  image: apache/spark:4.1.2
  mainApplicationFile: local:///job/squares.py
  nodeSelector:
    farnode.dev/cluster: east
  driver:
    serviceAccount: spark
    coreRequest: 250m
    memory: 512m
    template:
      spec:
        containers:
        - name: spark-kubernetes-driver
          volumeMounts: [{name: job, mountPath: /job}]
        volumes: [{name: job, configMap: {name: squares}}]
  executor:
    instances: 1
    coreRequest: 250m
    memory: 512m
