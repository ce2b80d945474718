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
		"the network":       {errors.New("connection refused"), RemoteError, false},
		"a 500":             {apierrors.NewInternalError(errors.New("failed calling webhook")), RemoteError, false},
		"a 429":             {apierrors.NewTooManyRequests("later", 1), RemoteError, false},
		"a proxy's 400":     {apierrors.NewGenericServerResponse(http.StatusBadRequest, "POST", pods, "", "<html>", 0, true), RemoteError, false},
		"RBAC":              {forbidden(`User "u" cannot create resource "pods"`), RemoteForbidden, false},
		"a missing account": {forbidden(`error looking up service account a/b: serviceaccount "b" not found`), RemoteForbidden, false},
		"a full quota":      {forbidden("exceeded quota: q, requested: cpu=1,pods=1, used: cpu=1500m,pods=2, limited: cpu=2,pods=2"), QuotaFull, false},
		"a quota too small": {forbidden("exceeded quota: q, requested: memory=3Gi, used: memory=0, limited: memory=2Gi"), RemoteRefused, true},
		"Pod Security":      {forbidden(`violates PodSecurity "restricted:latest"`), RemoteRefused, true},
		"a webhook":         {forbidden(`admission webhook "w" denied the request: no`), RemoteRefused, true},
		"an invalid object": {apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, "p", nil), RemoteRefused, true},
		"an older CRD":      {apierrors.NewBadRequest(`strict decoding error: unknown field "spec.new"`), RemoteRefused, true},
	} {
		if f := As(FromRemote("east", "creating pods", c.err)); f.Reason != c.reason || f.Terminal != c.terminal {
			t.Errorf("%s: got %+v, want %s and terminal %v", name, f, c.reason, c.terminal)
		}
	}
}
