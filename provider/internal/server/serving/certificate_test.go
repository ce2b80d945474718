package serving

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	certutil "k8s.io/client-go/util/cert"
)

func TestRenewalIsDueAfterTwoThirdsOfTheLifetime(t *testing.T) {
	for _, c := range []struct {
		name           string
		age, remaining time.Duration
		want           time.Duration
	}{
		{"new", 0, 3 * time.Hour, 2 * time.Hour},
		{"backdated", time.Hour, 2 * time.Hour, time.Hour},
		{"due on arrival", time.Hour, time.Minute, time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			now := time.Now()
			leaf := &x509.Certificate{NotBefore: now.Add(-c.age), NotAfter: now.Add(c.remaining)}
			check(t, AwaitRenewal(t.Context(), &tls.Certificate{Leaf: leaf}, now))
			if got := time.Since(now); got != c.want {
				t.Errorf("%s: waited %s, want %s", c.name, got, c.want)
			}
		})
	}
}

// failingSource returns its errors in turn, and then certificates.
type failingSource struct{ errors []string }

func (s *failingSource) Next(ctx context.Context, current *tls.Certificate, report func(string)) (*tls.Certificate, error) {
	if len(s.errors) == 0 {
		return SelfSigned{Host: "127.0.0.1"}.Next(ctx, current, report)
	}
	err := errors.New(s.errors[0])
	s.errors = s.errors[1:]
	return nil, err
}

func TestAFailingSourceIsRetriedAndEachProblemIsReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, _ := logtest.NewNullLogger()
		c := &Certificate{Name: "server", Source: &failingSource{[]string{"a", "a", "b"}}, Log: log}
		if _, err := c.Get(nil); err == nil || !c.Expiry().IsZero() {
			t.Error("there is a certificate before the first was made")
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var got []string
		c.Run(ctx, func(problem string) { got = append(got, problem) })
		want := []string{"no serving certificate yet", "no serving certificate yet: a", "no serving certificate yet: b", ""}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		check(t, must(c.Get(nil)).Leaf.VerifyHostname("127.0.0.1"))
	})
}

func TestABrokenFileLeavesTheLastGoodCertificateInForce(t *testing.T) {
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	chain, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	check(t, errors.Join(err, os.WriteFile(certFile, chain, 0o600), os.WriteFile(keyFile, key, 0o600)))
	log, logged := logtest.NewNullLogger()
	files := must(NewFiles("server", certFile, keyFile, time.Now, log))
	current := must(files.Next(t.Context(), nil, nil))

	check(t, os.WriteFile(keyFile, []byte("half written"), 0o600))
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		next, err := files.Next(ctx, current, func(problem string) { t.Errorf("reported %q", problem) })
		if next != nil || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Next did not wait for a good pair: %v", err)
		}
	})
	if entries := logged.AllEntries(); len(entries) != 1 || !strings.Contains(entries[0].Message, "keeps its previous certificate") {
		t.Errorf("got %d log lines, want one warning", len(entries))
	}
}
