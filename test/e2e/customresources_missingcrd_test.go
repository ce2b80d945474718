package e2e

import (
	"slices"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestAMissingCRDIsWatchedForAndNotPolled(t *testing.T) {
	parallel(t)
	host := box.ControlPlane(t, "bare-host")
	box.Cluster(t, "east").InstallCRDs(t, sandbox.TFJob)
	watching := newRig(t, setup{host: host, plugins: "tensorflow"})
	forbidden := newRig(t, setup{host: host, plugins: "tensorflow", before: func(r *rig, o *sandbox.FarnodeOptions) {
		r.hostUser = host.ServiceAccount(t, r.namespace, "narrow")
		host.GrantClusterWide(t, r.hostUser, slices.DeleteFunc(box.HostRules(t, r.node, ""), func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Resources, "customresourcedefinitions")
		})...)
		o.HostKubeconfig = r.hostUser.Kubeconfig
	}})
	lists := func(r *rig, resource string, since time.Time) int {
		return len(host.Audit(t, func(e sandbox.AuditEvent) bool {
			return e.User == r.hostUser.Name && e.Verb == "list" && e.Object.Resource == resource && e.Time.After(since)
		}))
	}
	// The one that has to poll is the clock. It started later, so the other would have asked as often.
	awaitPolls := func(n int) (since time.Time) {
		since = time.Now()
		sandbox.Eventually(t, func() error { return wantThat(lists(forbidden, "tfjobs", since) >= n, "it does not poll") })
		return since
	}
	awaitPolls(2)
	since := awaitPolls(3)
	watching.equal("lists of the missing kind", lists(watching, "tfjobs", since), 0)
	forbidden.equal("forbidden lists of CRDs", lists(forbidden, "customresourcedefinitions", since), 0)

	host.InstallCRDs(t, sandbox.TFJob)
	for _, r := range []*rig{watching, forbidden} {
		tensorflow := routingKind{r, sandbox.TFJob}
		r.apply(tensorflow.trainingJob("late", ""))
		tensorflow.awaitForwarded("late")
	}
}
