package bridge

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTheHostsDomainComesFromTheResolversSearchPath(t *testing.T) {
	for text, want := range map[string]string{
		"nameserver 10.96.0.10\nsearch farnode.svc.corp.example svc.corp.example corp.example\noptions ndots:5\n": "corp.example",
		"search svc.svc.corp.example svc.corp.example corp.example":                                               "corp.example",
		"search\tfarnode.svc.corp.example.\tsvc.corp.example.":                                                    "corp.example",
		"search a.svc.corp.example svc.corp.example corp.example svc.of-the-node.example":                         "corp.example",
		"# search svc.old.example\nsearch lan\n":                                                                  "cluster.local",
		"":                                                                                                        "cluster.local",
	} {
		if got := domainIn(text); got != want {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestTheRelaysImageIsThatOfFarnodesOwnContainer(t *testing.T) {
	for name, containers := range map[string][]corev1.Container{
		"after a sidecar":    {{Name: "proxy", Image: "mesh"}, {Name: "farnode", Image: "own"}},
		"under another name": {{Name: "main", Image: "own"}, {Name: "proxy", Image: "mesh"}},
	} {
		if got := imageOf(&corev1.Pod{Spec: corev1.PodSpec{Containers: containers}}); got != "own" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
