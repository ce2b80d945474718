apiVersion: ml.example.com/v1
kind: Sweep
metadata:
  name: rates
spec:
  parallelism: 3
  results: {url: "s3://results/rates", secretName: bucket}
  trialTemplate:
    spec:
      nodeSelector:
        farnode.dev/cluster: east
      containers:
      - {name: trial, image: "python:3.13"}
