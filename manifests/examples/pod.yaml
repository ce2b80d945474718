# kubectl apply -f pod.yaml && kubectl logs hello
apiVersion: v1
kind: Pod
metadata:
  name: hello
  annotations:
    farnode.dev/any-user: "true"   # busybox would run as root
spec:
  nodeSelector:
    farnode.dev/cluster: east
  restartPolicy: Never
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
  - name: main
    image: busybox:1.37
    command: [sh, -c, 'echo "hello from $NODE"']
    resources: {limits: {cpu: 100m, memory: 32Mi}}
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    env:
    - name: NODE
      valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
