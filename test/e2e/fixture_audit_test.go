package e2e

import (
	"context"
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

// endedTest lets a clean-up use the sandbox, by which time the test's own context has ended.
type endedTest struct{ *testing.T }

func (endedTest) Context() context.Context { return context.Background() }

// auditAtEnd makes every test a test of least privilege. It covers the accounts that newRig made,
// and not those that a test puts in their place.
func (r *rig) auditAtEnd(s setup) {
	t, host, hostUser, remote, remoteUser := endedTest{r.T}, r.host, r.hostUser, r.remote, r.remoteUser
	t.Cleanup(func() {
		if t.Failed() || t.Skipped() {
			return
		}
		if found := host.Audit(t, func(e sandbox.AuditEvent) bool {
			return e.User == hostUser.Name && readsSecretsInBulk(e)
		}); len(found) > 0 {
			t.Errorf("farnode asked the host %d times for Secrets that it did not name, first: %s", len(found), found[0])
		}
		if s.otherRights {
			return
		}
		if found := remote.Audit(t, func(e sandbox.AuditEvent) bool {
			return e.User == remoteUser.Name && exceedsARole(e)
		}); len(found) > 0 {
			t.Errorf("farnode made %d requests beyond its Role (if the test means that, set otherRights), first: %s", len(found), found[0])
		}
	})
}

// readsSecretsInBulk relies on the audit log, which gives a list or watch the name in its field selector.
func readsSecretsInBulk(e sandbox.AuditEvent) bool {
	inBulk := e.Object.Namespace == "" || e.Object.Name == ""
	return e.Object.Resource == "secrets" && inBulk
}

// exceedsARole lets discovery pass, which is open to every account.
func exceedsARole(e sandbox.AuditEvent) bool {
	if probesNodes(e) {
		return false
	}
	clusterWide := e.Object.Resource != "" && e.Object.Namespace == ""
	return e.Denied || clusterWide
}

func isWorkload(o sandbox.Object) bool { return o.Resource == "pods" || o.Resource == "tfjobs" }

func probesNodes(e sandbox.AuditEvent) bool {
	return e.Verb == "list" && e.Object.Resource == "nodes" && e.Object.Name == "farnode-probe"
}
