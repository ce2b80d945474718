package fault

import (
	"errors"
	"net/http"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOnlyWhatNoRetryCanCureIsTerminal(t *testing.T) {
	pods := schema.GroupResource{Resource: "pods"}
	forbidden := func(words string) error { return apierrors.NewForbidden(pods, "p", errors.New(words)) }
	for name, c := range map[string]struct {
		err      error
		reason   Reason
		terminal bool
	}{
		"the network":                     {errors.New("connection refused"), RemoteError, false},
		"a 500":                           {apierrors.NewInternalError(errors.New("failed calling webhook")), RemoteError, false},
		"a 429":                           {apierrors.NewTooManyRequests("later", 1), RemoteError, false},
		"a proxy's 400":                   {apierrors.NewGenericServerResponse(http.StatusBadRequest, "POST", pods, "", "<html>", 0, true), RemoteError, false},
		"RBAC":                            {forbidden(`User "u" cannot create resource "pods"`), RemoteForbidden, false},
		"a missing account":               {forbidden(`error looking up service account a/b: serviceaccount "b" not found`), RemoteForbidden, false},
		"a full quota":                    {forbidden("exceeded quota: q, requested: cpu=1,pods=1, used: cpu=1500m,pods=2, limited: cpu=2,pods=2"), QuotaFull, false},
		"a quota too small":               {forbidden("exceeded quota: q, requested: memory=3Gi, used: memory=0, limited: memory=2Gi"), QuotaFull, false},
		"a quota of 0":                    {forbidden("exceeded quota: q, requested: pods=1, used: pods=0, limited: pods=0"), QuotaFull, false},
		"no quota for a scope":            {forbidden("insufficient quota to match these scopes: [{PriorityClass In [high]}]"), QuotaFull, false},
		"a new quota":                     {forbidden("status unknown for quota: q, resources: pods"), QuotaFull, false},
		"a missing class":                 {forbidden("no PriorityClass with name high was found"), RemoteForbidden, false},
		"a missing runtime":               {forbidden(`pod rejected: RuntimeClass "gvisor" not found`), RemoteForbidden, false},
		"a namespace that goes":           {forbidden("unable to create new content in namespace a because it is being terminated"), RemoteForbidden, false},
		"a webhook that misses an object": {apierrors.NewBadRequest(`admission webhook "w" denied the request: queues "ml" not found`), RemoteError, false},
		"a webhook's own quota":           {forbidden(`admission webhook "w" denied the request: exceeded hierarchical quota in "a"`), RemoteError, false},
		"a policy with no parameters":     {forbidden("ValidatingAdmissionPolicy 'p' with binding 'b' denied request: failed to configure binding: no params found"), RemoteError, false},
		"a quota that wants a limit":      {forbidden("failed quota: q: must specify limits.cpu for: main"), RemoteRefused, true},
		"Pod Security":                    {forbidden(`violates PodSecurity "restricted:latest"`), RemoteRefused, true},
		"a webhook":                       {forbidden(`admission webhook "w" denied the request: no`), RemoteRefused, true},
		"an invalid object":               {apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "p", nil), RemoteRefused, true},
		"an older CRD":                    {apierrors.NewBadRequest(`strict decoding error: unknown field "spec.new"`), RemoteRefused, true},
	} {
		if f := As(FromRemote("east", "creating pods", c.err)); f.Reason != c.reason || f.Terminal != c.terminal {
			t.Errorf("%s: got %+v, want %s and terminal %v", name, f, c.reason, c.terminal)
		}
	}
}

func TestAQuotaThatIsTooSmallSaysTheSameAtEachTry(t *testing.T) {
	answer := func(name, amounts string) *Fault {
		err := apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, name, errors.New("exceeded quota: q, "+amounts))
		return As(FromRemote("east", "creating pods", err))
	}
	first, second := answer("p", "requested: cpu=3, used: cpu=0, limited: cpu=2"), answer("dry-run", "requested: cpu=3, used: cpu=1, limited: cpu=2")
	if !first.Oversized || *first != *second {
		t.Errorf("got %+v and then %+v", first, second)
	}
	if full := answer("p", "requested: cpu=2, used: cpu=1, limited: cpu=2"); full.Oversized {
		t.Errorf("a quota that is only full gave %+v", full)
	}
}

func TestARefusalForANamespacesSettingsMayBeLifted(t *testing.T) {
	for words, want := range map[string]bool{
		"failed quota: q: must specify requests.cpu for: main":        true,
		`violates PodSecurity "restricted:latest"`:                    true,
		"maximum memory usage per Container is 1Mi, but limit is 2Mi": true,
		`admission webhook "w" denied the request: no`:                false,
	} {
		err := apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "p", errors.New(words))
		if f := As(FromRemote("east", "creating pods", err)); !f.Terminal || f.MayBeLifted != want {
			t.Errorf("%s: got %+v, want a refusal with MayBeLifted %v", words, f, want)
		}
	}
}
