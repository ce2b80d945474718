# One Deployment for each remote. This one is for "east", and reads its kubeconfig from the Secret of that name.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: east
  namespace: farnode
spec:
  replicas: 2
  selector:
    matchLabels: &labels {app.kubernetes.io/name: farnode, app.kubernetes.io/instance: east}
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: farnode
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - {key: farnode.dev/cluster, operator: DoesNotExist}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: farnode
        image: farnode:dev # build it from the Dockerfile, and push it where the host can pull it
        args: [run, --node-name=east, --remote-kubeconfig=/etc/farnode/kubeconfig, --remote-namespace=farnode-work]
        env:
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
        ports:
        - {name: kubelet, containerPort: 10250}
        - {name: metrics, containerPort: 8080}
        livenessProbe: {httpGet: {path: /healthz, port: metrics}}
        readinessProbe: {httpGet: {path: /readyz, port: metrics}}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: remote, mountPath: /etc/farnode, readOnly: true}
      volumes:
      - name: remote
        secret: {secretName: east}
