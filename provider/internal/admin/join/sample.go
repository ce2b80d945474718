package join

import "github.com/farnode/farnode/provider/internal/marks"

// sample runs under a quota on CPU and memory, and under Pod Security's restricted level, on both clusters.
// It names no user, since OpenShift refuses one that it has not picked itself.
const sample = `
Try it:

kubectl create -f - <<'EOF'
apiVersion: v1
kind: Pod
metadata:
  name: %[1]s
  annotations: {%[5]s: "true"}
spec:
  nodeSelector: {%[2]s: %[3]q}
  restartPolicy: Never
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
  - name: main
    image: "busybox:1.37"
    command: [echo, %[4]q]
    resources: {limits: {cpu: 100m, memory: 32Mi}}
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
EOF
kubectl wait pod/%[1]s --for=jsonpath={.status.phase}=Succeeded --timeout=2m
kubectl logs %[1]s`

func (j *Join) printSample() {
	j.say(sample, "hello-"+j.Owner.Node, marks.ClusterLabel, j.Owner.Node, "hello from "+j.Owner.Node, marks.AnyUserAnnotation)
}
