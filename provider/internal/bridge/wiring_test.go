package bridge

import (
	"io"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/cluster"
)

func TestNoSecretCountsAsUnusedBeforeEveryWorkloadIsKnown(t *testing.T) {
	listed, pending := cluster.State{Listed: true}, cluster.State{}
	unserved := cluster.State{Err: apierrors.NewNotFound(corev1.Resource("jobs"), "")}
	for name, c := range map[string]struct {
		resource string
		pods     cluster.State
		versions []cluster.State
		held     bool
	}{
		"the pods are known":      {"secrets", listed, nil, true},
		"they are not":            {"pods", pending, nil, false},
		"one version is served":   {"mpijobs", pending, []cluster.State{unserved, listed}, true},
		"one is still being read": {"mpijobs", listed, []cluster.State{listed, pending}, false},
		"one cannot be read":      {"mpijobs", listed, []cluster.State{{Err: io.EOF}}, false},
	} {
		if held := holdsSynced(c.resource, c.pods, c.versions); held != c.held {
			t.Errorf("%s: held is %t", name, held)
		}
	}
}
