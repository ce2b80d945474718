package translate

import "testing"

func TestAFieldThatReachesIntoTheRemoteIsRefusedUnlessTheConfigPermitsIt(t *testing.T) {
	ephemeral := func(pvc string) string { return "{volumes: [{ephemeral: {volumeClaimTemplate: {spec: " + pvc + "}}}]}" }
	for spec, want := range map[string]struct{ byDefault, ifPermissive string }{
		"{hostPID: true}": {"allow.hostNamespaces", ""},
		"{containers: [{securityContext: {privileged: true}}]}":                        {"allow.privileged", ""},
		"{containers: [{securityContext: {privileged: false}}]}":                       {"", ""},
		"{initContainers: [{securityContext: {windowsOptions: {hostProcess: true}}}]}": {"allow.privileged", ""},
		"{volumes: [{hostPath: {path: /}}]}":                                           {"allow.hostPath", ""},
		"{volumes: [{persistentVolumeClaim: {claimName: data}}]}":                      {"mappings.claims", ""},
		"{priorityClassName: high}":                                                    {"mappings.priorityClasses", ""},
		"{runtimeClassName: kata}":                                                     {"mappings.runtimeClasses", ""},
		ephemeral("{storageClassName: fast}"):                                          {"", ""},
		ephemeral("{volumeName: pv}"):                                                  {"existing volume", "existing volume"},
		ephemeral("{dataSourceRef: {name: a, namespace: b}}"):                          {"mappings.claims", "another namespace"},
	} {
		_, err := eastRules().Pod(podWith(t, spec))
		checkRefusal(t, spec, err, want.byDefault)
		_, err = permissive().Pod(podWith(t, spec))
		checkRefusal(t, spec, err, want.ifPermissive)
	}
}

func TestTheHostsCAIsCopiedUnlessItGoesWithAToken(t *testing.T) {
	for other, want := range map[string]int{"{serviceAccountToken: {path: t}}": 0, "{downwardAPI: {}}": 1} {
		host := podWith(t, "{containers: [{volumeMounts: [{name: v}]}], "+
			"volumes: [{name: v, projected: {sources: [{configMap: {name: kube-root-ca.crt}}, "+other+"]}}]}")
		checkSame(t, other, len(must(eastRules().Pod(host)).Needs), want)
	}
}
