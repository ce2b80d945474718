# The remote and farnode's config need what sparkapplication.yaml says.
# The output of its runs: kubectl logs -l sparkoperator.k8s.io/scheduled-app-name=cubes,spark-role=driver
apiVersion: v1
kind: ConfigMap
metadata:
  name: cubes
data:
  cubes.py: |
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.getOrCreate()
    print("sum of cubes:", spark.sparkContext.parallelize(range(100), 1).map(lambda n: n ** 3).sum())
    spark.stop()
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: ScheduledSparkApplication
metadata:
  name: cubes
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  template:
    type: Python
    mode: cluster
    sparkVersion: 4.1.2
    image: apache/spark:4.1.2
    mainApplicationFile: local:///job/cubes.py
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
          volumes: [{name: job, configMap: {name: cubes}}]
    executor:
      instances: 1
      coreRequest: 250m
      memory: 512m
