package kinds

import (
	"slices"
	"testing"
)

func TestWhatNoPathOfADefinitionCoversIsFound(t *testing.T) {
	d := &Definition{Pods: []Pod{{Template: mustPath(t, "spec.listed")}}}
	for name, c := range map[string]struct {
		spec               string
		podSpecs, suspects []string
	}{
		"a listed template":         {spec: "{listed: {spec: {containers: [], nodeSelector: {a: b}}}}"},
		"pod specs in a list":       {spec: "{groups: [{containers: []}, {containers: []}]}", podSpecs: []string{"spec.groups[]"}},
		"a selector, named once":    {spec: "{nodeSelector: {a: b, c: d}}", suspects: []string{"spec.nodeSelector"}},
		"a name that holds a match": {spec: "{auth: {secretRef: {name: a}}}", suspects: []string{"spec.auth.secretRef"}},
		"ways to expose a port": {
			spec:     "{enableIngress: true, ui: {serviceType: a, servicePort: 1}, web: {externalIPs: [a]}}",
			suspects: []string{"spec.enableIngress", "spec.ui.serviceType", "spec.web.externalIPs[]"},
		},
		"ways to reach the node": {
			spec:     "{hook: {httpGet: {host: a}}, nfs: {server: a}, podSecurityContext: {sysctls: [a]}}",
			suspects: []string{"spec.hook.httpGet", "spec.nfs", "spec.podSecurityContext"},
		},
		"fields that need no care": {spec: "{replicas: 2, mainClass: Main}"},
	} {
		got := d.unhandledIn(object(t, "spec: "+c.spec))
		if !slices.Equal(got.podSpecs, c.podSpecs) || !slices.Equal(got.suspects(), c.suspects) {
			t.Errorf("%s: got %v and %v, want %v and %v", name, got.podSpecs, got.suspects(), c.podSpecs, c.suspects)
		}
	}
}
