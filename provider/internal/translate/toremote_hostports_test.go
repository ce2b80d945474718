package translate

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAHostServiceOffersItsTCPPortsAndSaysWhatItCannot(t *testing.T) {
	type ports = []HostServicePort
	for spec, want := range map[string]struct {
		ports   ports
		problem string
	}{
		"ports: [{name: a, port: 80, targetPort: 8080}, {name: b, port: 81}]": {ports{{80, "a"}, {81, "b"}}, ""},
		"ports: [{port: 53, protocol: UDP}, {name: t, port: 53}]":             {ports{{53, "t"}}, "cannot reach 53/UDP"},
		"ports: [{port: 1, protocol: SCTP}]":                                  {nil, "cannot reach 1/SCTP"},
		"clusterIP: None, ports: [{name: a, port: 80, targetPort: 8080}]":     {ports{{8080, "a"}, {80, "a"}}, ""},
		"clusterIP: None, ports: [{name: a, port: 80, targetPort: 80}]":       {ports{{80, "a"}}, ""},
		"clusterIP: None, ports: [{name: a, port: 80, targetPort: web}]":      {ports{{80, "a"}}, ""},
		"clusterIP: None":                           {nil, "lists no port, so forwarded pods cannot"},
		"type: ExternalName":                        {ports{{80, ""}, {443, ""}}, "only 80 and 443"},
		"type: ExternalName, ports: [{port: 5432}]": {ports{{5432, ""}}, ""},
	} {
		service := fromYAML[corev1.Service](t, "spec: {"+spec+"}")
		if got := HostServicePorts(service); !slices.Equal(got, want.ports) {
			t.Errorf("%s: the ports are %v", spec, got)
		}
		if got := UnreachablePorts(service); !strings.Contains(got, want.problem) || (got == "") != (want.problem == "") {
			t.Errorf("%s: the problem is %q", spec, got)
		}
	}
}
