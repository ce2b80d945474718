package doctor

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestTheKubeletAPIIsTriedOnlyIfTheNodeSaysThatItIsReady(t *testing.T) {
	ready := corev1.NodeCondition{Type: marks.KubeletAPIReady, Status: corev1.ConditionTrue}
	for want, node := range map[string]*corev1.Node{
		"":                                     nodeWith(ready),
		"skip: no farnode serves the node":     nodeWith(unserved, ready),
		"FAIL: logs and exec cannot be served": nodeWith(),
	} {
		expect(t, want, judgeKubeletCondition(node)...)
	}
}

func TestTheCertificateMustBeTrustedAndNotAboutToEnd(t *testing.T) {
	soon := kubeletAttempt{expiry: today.Add(time.Hour)}
	for want, c := range map[string]struct {
		attempt  kubeletAttempt
		lifetime time.Duration
	}{
		"ok: *trusts it;":                    {},
		"ok: *until 2030-01-02":              {attempt: kubeletAttempt{expiry: today.AddDate(0, 0, 1)}},
		"warn: the serving certificate ends": {attempt: soon},
		"ok: *until 2030-01-01 01:00":        {attempt: soon, lifetime: 2 * time.Hour},
		"warn: not checked":                  {attempt: kubeletAttempt{err: errForbidden}},
		"FAIL: *kubeletAPI.selfSigned":       {attempt: kubeletAttempt{err: errors.New("x509")}},
		"FAIL: *kubeletAPI.clientCAFile":     {attempt: kubeletAttempt{err: errUnauthorized}},
		"FAIL: *on port 10260":               {attempt: kubeletAttempt{err: errNoRoute}},
	} {
		api := config.KubeletAPI{Port: 10260, CertificateLifetime: metav1.Duration{Duration: c.lifetime}}
		expect(t, want, judgeCertificate(api, nodeWith(), c.attempt, today))
	}
}
