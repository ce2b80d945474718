package workload

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestARefusedTrialLeavesTheDecisionToTheFilledPod(t *testing.T) {
	forbidden := func(words string) error {
		return apierrors.NewForbidden(corev1.Resource("pods"), "p", errors.New(words))
	}
	needsUser, badImage := forbidden("a policy denied request: name a user"), forbidden("a webhook denied the request: bad image")
	foreignUser, quotaFull := forbidden("unable to validate against any security context constraint"), forbidden("exceeded quota")
	for name, c := range map[string]struct {
		trial, create error
		sent, says    string
		refused       bool
	}{
		"the remote admits it":      {sent: "filled as admitted"},
		"a policy wants a user":     {trial: needsUser, sent: "filled as wanted"},
		"and then there is no room": {trial: needsUser, create: quotaFull, sent: "filled as wanted", says: "exceeded quota"},
		"the trial has no room":     {trial: quotaFull, says: "exceeded quota"},
		"the remote is down":        {trial: errors.New("connection refused"), says: "connection refused"},
		"refused for another cause": {trial: badImage, create: foreignUser, sent: "filled as wanted", says: "bad image", refused: true},
	} {
		var sent string
		_, err := sendAfterTrial(t.Context(), "wanted", func(admitted string) string { return "filled as " + admitted },
			func(context.Context, string) (string, error) { return "admitted", c.trial },
			func(_ context.Context, pod string) (string, error) { sent = pod; return pod, c.create })
		if sent != c.sent || isRemoteRefusal(err) != c.refused || (err == nil) != (c.says == "") {
			t.Errorf("%s: sent %q, and got %v", name, sent, err)
		}
		if err != nil && !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: %v does not say %q", name, err, c.says)
		}
	}
}
