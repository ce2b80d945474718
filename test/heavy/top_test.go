//go:build heavy

package heavy

import (
	"fmt"
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

func TestKubectlTopShowsWhatARealMetricsServerMeasuresOnTheRemote(t *testing.T) {
	r := newRun(t, sandbox.TFJob)
	r.remote.StartMetricsServer(t)
	r.host.StartMetricsServer(t)
	node := box.StartFarnode(t, sandbox.FarnodeOptions{
		HostKubeconfig: r.host.Admin(t).Kubeconfig, RemoteKubeconfig: r.remote.Admin(t).Kubeconfig, Flags: []string{"--enabled-plugins="},
	}).NodeName
	// It holds 64 MiB in a volume in memory, and spins at its limit.
	r.host.Apply(t, r.namespace,
		fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: busy}, spec: {nodeSelector: {farnode.dev/cluster: %s},
  volumes: [{name: memory, emptyDir: {medium: Memory}}],
    containers: [{name: main, image: %q, volumeMounts: [{name: memory, mountPath: /memory}],
  resources: {limits: {cpu: 100m}}, command: [sh, -c, "head -c 67108864 /dev/zero > /memory/held; while :; do :; done"]}]}}`,
			node, sandbox.BusyboxImage))

	const cpu, memory = `(9\d|10\d)m`, `6[4-9]Mi`
	r.await(`busy +`+cpu+` +`+memory, "top", "pod", "busy")
	r.await(`busy +main +`+cpu+` +`+memory, "top", "pod", "busy", "--containers")
	r.await(node+` +`+cpu+` +\S+ +`+memory, "top", "node", node)
}
