package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// No copy is ever scheduled, so nothing here runs with what it asks for.
func TestEachWayIntoTheRemotesMachinesNeedsItsOwnSetting(t *testing.T) {
	parallel(t)
	const (
		plain      = "containers: [{name: main, image: none}]"
		privileged = "[{name: root, image: none, securityContext: {privileged: true}}]"
	)
	ways := map[string]struct{ setting, spec, shows string }{
		"path":       {"hostPath", plain + ", volumes: [{name: v, hostPath: {path: /nowhere}}]", "Path:/nowhere"},
		"network":    {"hostNamespaces", plain + ", hostNetwork: true", "HostNetwork:true"},
		"pid":        {"hostNamespaces", plain + ", hostPID: true", "HostPID:true"},
		"ipc":        {"hostNamespaces", plain + ", hostIPC: true", "HostIPC:true"},
		"privileged": {"privileged", "containers: " + privileged, "Privileged:*true"},
		"init":       {"privileged", plain + ", initContainers: " + privileged, "Privileged:*true"},
		"capability": {"capabilities", "containers: [{name: main, image: none, securityContext: {capabilities: {add: [IPC_LOCK]}}}]", "IPC_LOCK"},
		"port":       {"hostPorts", "containers: [{name: main, image: none, ports: [{containerPort: 80, hostPort: 80}]}]", "HostPort:80"},
		"nfs":        {"volumeDrivers", plain + ", volumes: [{name: v, nfs: {server: nfs.invalid, path: /}}]", "Server:nfs.invalid"},
		"csi":        {"volumeDrivers", plain + ", volumes: [{name: v, csi: {driver: csi.invalid}}]", "Driver:csi.invalid"},
	}
	const placed = "nodeSelector: {farnode.dev/cluster: $NODE}, schedulerName: nobody, "
	// A setting goes with the one that includes it, or with one that has nothing to do with it.
	for allowed, settings := range map[string]string{
		"hostPath":       "hostPath: true, volumeDrivers: [nfs, csi.invalid]",
		"hostNamespaces": "hostNamespaces: true, hostPorts: true",
		"privileged":     "privileged: true, capabilities: [IPC_LOCK]",
	} {
		t.Run(allowed, func(t *testing.T) {
			defer parallelPart(t)()
			r := playedRig(t, setup{config: "allow: {" + settings + "}\n"})
			job := routingKind{r, sandbox.TFJob}
			for name, way := range ways {
				r.apply("{apiVersion: v1, kind: Pod, metadata: {name: " + name + "}, spec: {" + placed + way.spec + "}}")
				r.apply(strings.Replace(job.trainingJob(name, ""), plain, way.spec, 1))
			}
			for name, way := range ways {
				if !strings.Contains(settings, way.setting+":") {
					r.awaitRefusal(name, "allow."+way.setting)
					job.awaitStatus(name, "allow."+way.setting+`.*"type":"Failed"`)
					job.checkUnsent(name)
					continue
				}
				if spec := r.awaitCopy(name).Spec.String(); !strings.Contains(spec, way.shows) {
					t.Errorf("the copy of %s lacks %s: %s", name, way.shows, spec)
				}
				job.awaitForwarded(name)
			}
			if allowed != "hostPath" {
				return
			}

			r.playOperatorPod("shadow", "{schedulerName: nobody, "+plain+"}")
			for _, name := range []string{"path", "shadow"} {
				r.kubectl("patch", "pod", name, "--subresource=ephemeralcontainers",
					"--patch", "spec: {ephemeralContainers: "+privileged+"}")
				r.awaitEvent(name, "ChangeRefused", "allow.privileged")
				r.equal("debug containers of "+name, r.awaitCopy(name).Spec.EphemeralContainers, "[]")
			}

			// Its controller would replace a pod that failed, without end.
			r.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {` + placed + ways["pid"].spec + "}}}}")
			status := r.awaitPod("web-0", func(p *corev1.Pod) bool {
				return strings.Contains(p.Status.Message, "allow.hostNamespaces")
			}).Status
			r.equal("a StatefulSet's pod", []any{status.Phase, status.Reason}, "[Pending Refused]")
		})
	}
}
