package e2e

import (
	"fmt"
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

func TestASystemNamespaceLeadsToTheRemotesOnlyIfTheConfigNamesIt(t *testing.T) {
	parallel(t)
	named, unnamed := "kube-"+sandbox.UniqueName(t), "kube-"+sandbox.UniqueName(t)
	r := newRig(t, setup{otherRights: true, before: func(r *rig, options *sandbox.FarnodeOptions) {
		r.remote.GrantClusterWide(t, r.remoteUser, box.RemoteRules(r)...)
		options.Flags = []string{"--enabled-plugins="}
		options.Config += fmt.Sprintf(`host: {namespaces: ["*", %s]}`, named)
	}})
	// The last one has farnode's account on the remote.
	for _, namespace := range []string{named, unnamed, r.remoteNamespace} {
		r.host.CreateNamespace(t, namespace)
		if namespace != r.remoteNamespace {
			r.remote.CreateNamespace(t, namespace)
		}
		tenant := r.underOwnName(namespace)
		tenant.create("job", "true", unschedulable)
		if namespace == named {
			tenant.awaitCopy("job")
		} else {
			tenant.awaitRefusal("job", "list it by name in host.namespaces")
		}
		tenant.kubectl("delete", "pod", "job", "--timeout=2m")
	}
}
