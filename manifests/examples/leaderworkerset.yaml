# The remote needs the controller of LeaderWorkerSet. One template that selects the node sends the whole set.
# Its output: kubectl logs -f greet-0-1
# More groups: kubectl scale leaderworkerset/greet --replicas=2
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: greet
spec:
  replicas: 1
  leaderWorkerTemplate:
    size: 2
    leaderTemplate:
      spec:
        nodeSelector:
          farnode.dev/cluster: east
        terminationGracePeriodSeconds: 1
        containers:
        - name: main
          image: busybox:1.37
          env:
          - {name: GREETING, value: hello}
          command: [sh, -c, 'echo "$GREETING from $HOSTNAME" > /tmp/index.html && exec httpd -f -p 8080 -h /tmp']
          readinessProbe:
            tcpSocket: {port: 8080}
            periodSeconds: 2
    workerTemplate:
      spec:
        terminationGracePeriodSeconds: 1
        containers:
        - name: main
          image: busybox:1.37
          command: [sh, -c, 'while sleep 2; do wget -qO- "http://$LWS_LEADER_ADDRESS:8080"; done']
