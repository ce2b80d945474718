package doctor

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
)

func refusedAs(words string) error {
	return apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "p", errors.New(words))
}

var (
	errQuotaFull = refusedAs("exceeded quota: q, requested: pods=1, used: pods=2, limited: pods=2")
	errNoQuota   = refusedAs("exceeded quota: q, requested: pods=1, used: pods=0, limited: pods=0")
	errPolicy    = refusedAs(`admission webhook "w" denied the request: no team label`)
	errImage     = refusedAs(`admission webhook "w" denied the request: unknown image registry`)
	errNoRight   = refusedAs(`User "u" cannot create resource "pods"`)
	errNoAccount = refusedAs(`error looking up service account n/a: serviceaccount "a" not found`)
)

func TestATrialFailsOnlyIfOrdinaryWorkCannotRun(t *testing.T) {
	noNamespace := apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "n")
	unmapped := fault.Refuse("add it to mappings.priorityClasses")
	var plain config.Config
	for _, c := range []struct {
		config config.Config
		run    trialRun
		want   string
	}{
		{plain, trialRun{reached: remoteAdmission}, "ok: "},
		{plain, trialRun{reached: translation}, "skip: could not tell"},
		{plain, trialRun{err: errNoRight}, "warn: could not tell*--probe-namespace"},
		{plain, trialRun{err: errNoRoute}, "warn: could not tell"},
		{plain, trialRun{err: errQuotaFull, unrelated: true}, "warn: could not tell*is full"},
		{plain, trialRun{err: errNoQuota, unrelated: true}, "FAIL: the host refuses"},
		{plain, trialRun{err: errPolicy, unrelated: true}, "warn: could not tell*on any node"},
		{plain, trialRun{err: errPolicy}, "FAIL: the host refuses*no team label"},
		{plain, trialRun{err: apierrors.NewInternalError(errors.New("failed calling webhook")), unrelated: true}, "FAIL: the host refuses"},
		{plain, trialRun{reached: translation, err: unmapped, defaultClass: "usual"}, `FAIL: *globalDefault*{name: usual, remote: ""}`},
		{plain, trialRun{reached: translation, err: fault.Wait(fault.OverlayFailed, "overlay failed")}, "FAIL: *overlay failed"},
		{plain, trialRun{reached: translation, err: fault.Wait(fault.HostError, "forbidden")}, "warn: could not tell"},
		{plain, trialRun{reached: remoteAdmission, err: errQuotaFull}, "warn: a quota on the remote is full"},
		{plain, trialRun{reached: remoteAdmission, err: errNoQuota}, "FAIL: *raise that quota"},
		{plain, trialRun{reached: remoteAdmission, err: errNoAccount}, "FAIL: *mappings.defaultServiceAccount"},
		{plain, trialRun{reached: remoteAdmission, err: errNoRight}, "FAIL: *the remote's rights"},
		{plain, trialRun{reached: remoteAdmission, err: apierrors.NewTooManyRequests("busy", 1)}, "warn: could not tell"},
		{plain, trialRun{reached: remoteAdmission, err: noNamespace}, "FAIL: *have that namespace made"},
		{config.Config{Remote: config.Remote{CreateNamespaces: true}}, trialRun{reached: remoteAdmission, err: noNamespace}, "skip: could not tell"},
		{plain, trialRun{reached: remoteAdmission, err: errPolicy}, "FAIL: *an overlay"},
		{plain, trialRun{reached: remoteAdmission, err: errPolicy, othersPass: true}, "warn: could not tell*has taken others"},
		{plain, trialRun{reached: remoteAdmission, err: errImage}, "warn: could not tell*--probe-image"},
		{plain, trialRun{reached: remoteAdmission, err: errNoQuota, othersPass: true}, "FAIL: *raise that quota"},
		{config.Config{PluginDirs: []string{"dir"}}, trialRun{reached: remoteAdmission, err: errPolicy}, "warn: could not tell*--probe"},
	} {
		expect(t, c.want, judgeTrial(&c.config, c.run))
	}
}

func TestTheBestOfSeveralTrialsCounts(t *testing.T) {
	same := func(f Finding) Finding { return f }
	expect(t, "FAIL: first", bestOf([]Finding{fail("first", ""), fail("second", "")}, same))
	expect(t, "warn: second", bestOf([]Finding{fail("first", ""), warn("second", ""), warn("third", "")}, same))
	expect(t, "ok: third", bestOf([]Finding{warn("first", ""), fail("second", ""), ok("third")}, same))
	expect(t, "ok: a; other namespaces that pass: 1*\nFAIL: b", withOneOK([]Finding{ok("a"), fail("b", ""), ok("c")})...)
}
