package doctor

import (
	"errors"
	"testing"
	"time"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

func TestCredentialsMustBeAcceptedAndNotAboutToEnd(t *testing.T) {
	for want, c := range map[string]struct {
		attempt remoteAttempt
		usable  bool
	}{
		"skip: no credentials":                  {remoteAttempt{err: install.ErrNoCredentials}, false},
		"warn: not checked":                     {remoteAttempt{err: errForbidden}, false},
		"FAIL: no Secret":                       {remoteAttempt{err: errors.New("no Secret")}, false},
		"FAIL: they expired on 2029-12-31":      {remoteAttempt{sent: true, expiry: today.Add(-time.Hour)}, false},
		"FAIL: the remote does not accept them": {remoteAttempt{sent: true, err: errUnauthorized}, false},
		"skip: the remote does not answer":      {remoteAttempt{sent: true, err: errNoRoute}, false},
		"ok: *they name no end":                 {remoteAttempt{sent: true, err: errForbidden}, true},
		"warn: they expire on 2030-01-14":       {remoteAttempt{sent: true, expiry: today.AddDate(0, 0, 13)}, true},
		"ok: *until 2030-01-16":                 {remoteAttempt{sent: true, expiry: today.AddDate(0, 0, 15)}, true},
	} {
		expect(t, want, judgeCredentials(c.attempt, byJoin, today))
		if got := c.attempt.accepted(today); got != c.usable {
			t.Errorf("%s: later checks use them: %t", want, got)
		}
	}
}
