package cluster

import (
	"errors"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestADryRunTellsTheStateOfANamespace(t *testing.T) {
	forbidden := func(why string) *apierrors.StatusError {
		return apierrors.NewForbidden(corev1.Resource("configmaps"), "probe", errors.New(why))
	}
	terminating := forbidden("it is being terminated")
	terminating.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	for name, c := range map[string]struct {
		err     error
		want    NamespaceState
		unknown bool
	}{
		"accepted":         {nil, NamespaceActive, false},
		"a full quota":     {forbidden("exceeded quota"), NamespaceActive, false},
		"terminating":      {terminating, NamespaceTerminating, false},
		"gone":             {apierrors.NewNotFound(corev1.Resource("namespaces"), "ml"), NamespaceGone, false},
		"no Role":          {forbidden(`User "a" cannot create resource "configmaps"`), NamespaceClosed, false},
		"no account":       {apierrors.NewUnauthorized(""), NamespaceClosed, false},
		"a starting cache": {forbidden("not yet ready to handle request"), NamespaceClosed, true},
		"a proxy's page":   {apierrors.NewGenericServerResponse(http.StatusForbidden, "get", corev1.Resource("namespaces"), "ml", "no", 0, true), NamespaceClosed, true},
		"an outage":        {errors.New("no route"), NamespaceClosed, true},
	} {
		if got, err := judgeNamespace("ml", c.err); got != c.want || (err != nil) != c.unknown {
			t.Errorf("%s: got %d, %v", name, got, err)
		}
	}
}
