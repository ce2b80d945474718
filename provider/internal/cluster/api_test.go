package cluster

import (
	"errors"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestOnlyTheAPIServersOwnWordMakesAnObjectGone(t *testing.T) {
	pods := corev1.Resource("pods")
	for name, c := range map[string]struct {
		err  error
		gone bool
	}{
		"the object is not found":    {apierrors.NewNotFound(pods, "job"), true},
		"its namespace is not found": {apierrors.NewNotFound(corev1.Resource("namespaces"), "team"), false},
		"a proxy's 404":              {apierrors.NewGenericServerResponse(http.StatusNotFound, "GET", pods, "job", "<html>", 0, true), false},
		"a 403":                      {apierrors.NewForbidden(pods, "job", errors.New("no Role")), false},
		"no error":                   {nil, false},
	} {
		if got := IsGone(c.err, "job"); got != c.gone {
			t.Errorf("%s: got %t, want %t", name, got, c.gone)
		}
	}
}
