package translate

import (
	"strings"
	"testing"
)

func TestWhatTheRemoteDidNotKeepIsNamed(t *testing.T) {
	main := func(fields string) string { return "containers: [{name: main, " + fields + "}]" }
	antiAffinity := func(term string) string {
		return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, " + term + "}]}}"
	}
	const merged = "labelSelector: {matchExpressions: [{key: app, operator: NotIn, values: [a]}]}"
	for name, c := range map[string]struct{ sent, stored, lost, adjusted string }{
		"a field":                 {sent: "hostUsers: false", stored: "dnsPolicy: ClusterFirst", lost: "hostUsers"},
		"one that is turned back": {sent: "hostUsers: false", stored: "hostUsers: true", lost: "hostUsers"},
		"a value that asks for nothing": {
			sent:   "hostUsers: true, " + main("resizePolicy: [{resourceName: cpu}], securityContext: {privileged: false}"),
			stored: main(""),
		},
		"a reset": {
			sent: main("securityContext: {procMount: Unmasked}"), stored: main("securityContext: {procMount: Default}"),
			lost: "containers[main].securityContext.procMount",
		},
		"the pod's resources": {sent: "resources: {limits: {cpu: 1}}", lost: "resources"},
		"an image volume that became an emptyDir": {
			sent: "volumes: [{name: v, image: {reference: m}}]", stored: "volumes: [{name: v, emptyDir: {}}]", lost: "volumes[v].image",
		},
		"one that went with its mount": {
			sent:   "volumes: [{name: v, image: {reference: m}}], " + main("volumeMounts: [{name: v, mountPath: /m}]"),
			stored: "volumes: [{name: token, projected: {}}], " + main("volumeMounts: [{name: token, mountPath: /t}]"),
			lost:   "containers[main].volumeMounts[/m] volumes[v].image",
		},
		"one of two mounts of a volume": {
			sent:   "initContainers: [{name: i, volumeMounts: [{name: v, mountPath: /a}, {name: v, mountPath: /b, recursiveReadOnly: Enabled}]}]",
			stored: "initContainers: [{name: i, volumeMounts: [{name: v, mountPath: /b}, {name: v, mountPath: /a}]}]",
			lost:   "initContainers[i].volumeMounts[/b].recursiveReadOnly",
		},
		"a projected source": {
			sent:   "volumes: [{name: v, projected: {sources: [{configMap: {name: a}}, {clusterTrustBundle: {path: p}}]}}]",
			stored: "volumes: [{name: v, projected: {sources: [{configMap: {name: a}}, {}]}}]",
			lost:   "volumes[v].projected.sources[1].clusterTrustBundle",
		},
		"one of two like sources": {
			sent:   "volumes: [{name: v, projected: {sources: [{configMap: {name: a}}, {configMap: {name: b}}]}}]",
			stored: "volumes: [{name: v, projected: {sources: [{configMap: {name: b}}]}}]",
			lost:   "volumes[v].projected.sources[0]",
		},
		"part of a spread": {
			sent:   "topologySpreadConstraints: [{topologyKey: zone, nodeTaintsPolicy: Honor}]",
			stored: "topologySpreadConstraints: [{topologyKey: zone}]", lost: "topologySpreadConstraints[0].nodeTaintsPolicy",
		},
		"label keys": {
			sent: antiAffinity("labelSelector: {}, matchLabelKeys: [app]"), stored: antiAffinity("labelSelector: {}"),
			lost: "affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].matchLabelKeys",
		},
		"label keys that add nothing": {
			sent: antiAffinity(merged + ", matchLabelKeys: [absent], mismatchLabelKeys: [app]"), stored: antiAffinity(merged),
		},
		"a newer field inside an adjustable one": {
			sent: main("env: [{name: A, valueFrom: {fileKeyRef: {key: k}}}]"), stored: main("env: [{name: A, valueFrom: {}}]"),
			lost: "containers[main].env[A].valueFrom.fileKeyRef",
		},
		"a variable that is set twice, and merged": {
			sent: main("env: [{name: A, value: a}, {name: B}, {name: A, value: b}]"), stored: main("env: [{name: A, value: b}, {name: B}]"),
		},
		"one that is set twice, and removed": {
			sent: main("env: [{name: A, value: a}, {name: B}, {name: A, value: b}]"), stored: main("env: [{name: B}]"), lost: "containers[main].env[A]",
		},
		"what admission adds and changes": {
			sent: "securityContext: {runAsUser: 1}, " + main("image: a, args: [x, z], env: [{name: A, value: a}], resources: {limits: {cpu: 1}}"),
			stored: "securityContext: {runAsUser: 2, fsGroup: 2}, containers: [{name: mesh}, " +
				"{name: main, image: mirror/a, args: [w], env: [{name: B}, {name: A, value: b}], resources: {limits: {cpu: 2}}}]",
		},
		"a container that becomes a sidecar": {
			sent: "containers: [{name: main}, {name: proxy}]", stored: "initContainers: [{name: proxy}], " + main(""),
		},
		"what admission rewrites": {
			sent:   "tolerations: [{key: a}], " + main("livenessProbe: {tcpSocket: {port: 1}}, resources: {limits: {cpu: 1}}"),
			stored: main("livenessProbe: {httpGet: {port: 2}}"), adjusted: "containers[main].livenessProbe.tcpSocket containers[main].resources.limits tolerations",
		},
		"a volume that admission provides in another way": {
			sent: "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]", stored: "volumes: [{name: v, hostPath: {path: /c}}]",
			adjusted: "volumes[v].persistentVolumeClaim",
		},
	} {
		sent := podWith(t, "{"+c.sent+"}")
		sent.Labels = map[string]string{"app": "a"}
		dropped := must(DroppedFields(sent, podWith(t, "{"+c.stored+"}")))
		short := func(paths []string) string { return strings.ReplaceAll(strings.Join(paths, " "), "spec.", "") }
		checkSame(t, name, []string{short(dropped.Lost), short(dropped.Adjusted)}, []string{c.lost, c.adjusted})
	}
}
