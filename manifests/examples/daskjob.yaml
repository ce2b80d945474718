# The remote needs Dask's operator. Its output: kubectl logs -f squares-runner
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: squares
spec:
  job:
    spec:
      nodeSelector:
        farnode.dev/cluster: east
      restartPolicy: Never
      containers:
      - name: job-runner
        image: daskdev/dask:2024.1.0
        args:
        - python
        - -c
        - |
          from dask.distributed import Client

          client = Client()
          print(client.gather(client.map(lambda n: n * n, range(5))))
  cluster:
    spec:
      scheduler:
        spec:
          containers:
          - name: scheduler
            image: daskdev/dask:2024.1.0
            args: [dask, scheduler]
            ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: squares
            dask.org/component: scheduler
          ports:
          - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
          - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
      worker:
        replicas: 2
        spec:
          containers:
          - name: worker
            image: daskdev/dask:2024.1.0
            args: [dask, worker, --name, $(DASK_WORKER_NAME)]
