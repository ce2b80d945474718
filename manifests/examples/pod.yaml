# kubectl apply -f pod.yaml && kubectl logs hello
apiVersion: v1
kind: Pod
metadata:
  name: hello
spec:
  nodeSelector:
    farnode.dev/cluster: east
  restartPolicy: Never
  containers:
  - name: main
    image: busybox:1.37
    command: [sh, -c, 'echo "hello from $NODE"']
    env:
    - name: NODE
      valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
