package hostapi

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var secrets = corev1.Resource("secrets")

// oneSecret has an API server's conditional writes. Its reads are slow, so that replicas which start together race.
type oneSecret struct {
	mu        sync.Mutex
	secret    *corev1.Secret
	requests  int
	mayCreate bool
}

func (s *oneSecret) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Secret, error) {
	defer time.Sleep(time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.requests++; s.secret == nil {
		return nil, apierrors.NewNotFound(secrets, name)
	}
	return s.secret.DeepCopy(), nil
}

func (s *oneSecret) Create(_ context.Context, secret *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.mayCreate {
		return nil, apierrors.NewForbidden(secrets, secret.Name, errors.New("no rule"))
	}
	if s.secret != nil {
		return nil, apierrors.NewAlreadyExists(secrets, secret.Name)
	}
	s.secret = secret
	return secret, nil
}

func (s *oneSecret) Update(_ context.Context, secret *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.secret.ResourceVersion != secret.ResourceVersion {
		return nil, apierrors.NewConflict(secrets, secret.Name, errors.New("it has changed"))
	}
	secret.ResourceVersion, s.secret = strconv.Itoa(s.requests), secret
	return secret, nil
}

func (s *oneSecret) set(secret *corev1.Secret) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.secret = secret
}

func startAuthority(t *testing.T, store *oneSecret, wanted bool) *Authority {
	log, _ := logtest.NewNullLogger()
	a := NewAuthority(AuthorityOptions{
		Secrets: store, Namespace: "farnode", Node: "east", Log: log,
		Wanted: func() bool { return wanted }, Domain: func() string { return "corp.example" },
	})
	go a.Run(t.Context())
	t.Cleanup(func() { time.Sleep(time.Second) })
	return a
}

// checkSame wants one CA and one serving certificate of all.
func checkSame(t *testing.T, all ...*Authority) {
	t.Helper()
	seen := map[string]bool{}
	for _, a := range all {
		caPEM, caErr := a.PEM()
		serving, err := a.Certificate(nil)
		if err := errors.Join(caErr, err); err != nil {
			t.Fatal(err)
		}
		seen[caPEM+string(serving.Leaf.Raw)] = true
	}
	if len(seen) != 1 {
		t.Errorf("the replicas have %d different certificates", len(seen))
	}
}

func TestReplicasAndRestartsHaveTheSameCertificateEvenIfTheSecretIsLost(t *testing.T) {
	for name, empty := range map[string]func() *corev1.Secret{
		"empty":   func() *corev1.Secret { return &corev1.Secret{} },
		"missing": func() *corev1.Secret { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := &oneSecret{secret: empty(), mayCreate: true}
				first, second := startAuthority(t, store, true), startAuthority(t, store, true)
				time.Sleep(time.Second)
				checkSame(t, first, second)
				before, _ := first.PEM()

				store.set(empty())
				time.Sleep(time.Minute)
				restarted := startAuthority(t, store, true)
				time.Sleep(time.Second)
				checkSame(t, first, second, restarted)
				if after, _ := restarted.PEM(); after != before {
					t.Error("the CA has changed under running pods")
				}
			})
		})
	}
}

func TestACopyIsToldWhyThereIsNoKeyAndHearsWhenThereIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &oneSecret{}
		startAuthority(t, store, false)
		time.Sleep(time.Minute)
		if store.mu.Lock(); store.requests != 0 {
			t.Error("the host was asked for a key that no account needs")
		}
		store.mu.Unlock()

		a := startAuthority(t, store, true)
		var heard atomic.Bool
		a.OnChange(t.Context(), func() { heard.Store(true) })
		for _, c := range []struct {
			secret *corev1.Secret
			why    string
		}{
			{nil, "Secret farnode/hostapi-farnode-east on the host: it is missing"},
			{&corev1.Secret{Data: map[string][]byte{keyKey: []byte("private")}}, "are no CA"},
		} {
			store.set(c.secret)
			time.Sleep(time.Minute)
			if _, err := a.PEM(); err == nil || !strings.Contains(err.Error(), c.why) || strings.Contains(err.Error(), "private") {
				t.Errorf("got %v, want %q", err, c.why)
			}
		}
		heard.Store(false)
		store.set(&corev1.Secret{})
		time.Sleep(time.Minute)
		if checkSame(t, a); !heard.Load() {
			t.Error("nobody heard of the key")
		}
	})
}

func TestAPodThatReadTheCAOnceTrustsEachRenewedCertificate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := NewAuthority(AuthorityOptions{Domain: func() string { return "corp.example" }})
		var err error
		if a.current, err = newCA(strings.Repeat("n", 200), time.Now()); err != nil {
			t.Fatal(err)
		}
		roots, root := x509.NewCertPool(), a.current.parsed.Leaf
		roots.AppendCertsFromPEM(a.current.certPEM)
		var lastKey []byte
		for _, pause := range []time.Duration{0, servingPeriod, 50 * 365 * 24 * time.Hour} {
			time.Sleep(pause)
			serving, err := a.Certificate(nil)
			if err != nil {
				t.Fatal(err)
			}
			leaf := serving.Leaf
			for name, skew := range map[string]time.Duration{
				"kubernetes": -time.Hour, "kubernetes.default": time.Hour, serviceName: 0, serviceName + ".corp.example": 0,
			} {
				if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name, CurrentTime: time.Now().Add(skew)}); err != nil {
					t.Error(err)
				}
			}
			if bytes.Equal(leaf.RawSubjectPublicKeyInfo, lastKey) {
				t.Error("the key was not renewed")
			}
			lastKey = leaf.RawSubjectPublicKeyInfo
			// OpenSSL's strict mode, which Python has on from 3.13, wants these too.
			if len(root.SubjectKeyId) == 0 || !bytes.Equal(leaf.AuthorityKeyId, root.SubjectKeyId) || root.KeyUsage != x509.KeyUsageCertSign {
				t.Error("a key identifier or the CA's key usage is missing")
			}
		}
	})
}

func TestOnlyTheCertificateOfTheSecretGoesToPods(t *testing.T) {
	made, err := newCA("east", time.Now())
	if err != nil {
		t.Fatal(err)
	}
	bundle := append(bytes.Clone(made.certPEM), made.keyPEM...)
	if read, err := parseCA(bundle, bundle, time.Now()); err != nil || !bytes.Equal(read.certPEM, made.certPEM) {
		t.Errorf("a bundle with the key in it was not cut down to the certificate: %v", err)
	}
}
