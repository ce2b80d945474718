package placement

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
)

func TestASystemNamespaceLeadsToTheRemotesOnlyIfTheConfigNamesIt(t *testing.T) {
	for name, c := range map[string]struct {
		host      config.Patterns
		remote    config.Remote
		namespace string
		admitted  bool
	}{
		"kube-system":              {namespace: "kube-system"},
		"kube-node-lease":          {namespace: "kube-node-lease"},
		"OpenShift's":              {namespace: "openshift-monitoring"},
		"that of join's accounts":  {namespace: "farnode"},
		"that of its own account":  {namespace: "ops"},
		"a pattern":                {host: config.Patterns{"kube-*"}, namespace: "kube-system"},
		"a name that only starts":  {namespace: "kubeflow", admitted: true},
		"named on the host":        {host: config.Patterns{"*", "kube-system"}, namespace: "kube-system", admitted: true},
		"named on the remote":      {remote: config.Remote{Namespaces: []string{"ops"}}, namespace: "ops", admitted: true},
		"with a namespace for all": {remote: config.Remote{Namespace: "ops"}, namespace: "kube-system", admitted: true},
	} {
		policy := NewPolicy(&config.Config{Host: config.Host{Namespaces: c.host}, Remote: c.remote}, nil)
		policy.RemoteAccount = func() types.NamespacedName { return types.NamespacedName{Namespace: "ops", Name: "farnode"} }
		if err := policy.Admits(t.Context(), c.namespace); (err == nil) != c.admitted {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
