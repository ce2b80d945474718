package cluster

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/farnode/farnode/provider/config"
)

// credentialedConfig has every credential that farnode may have, for a server that sends what it saw of them to seen.
func credentialedConfig(t *testing.T, seen chan<- string, answer http.HandlerFunc) *rest.Config {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen <- fmt.Sprint(r.URL.Path, r.Header["Authorization"], r.Header["Impersonate-User"], len(r.TLS.PeerCertificates))
		answer(w, r)
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	ca, caErr := certutil.EncodeCertificates(server.Certificate())
	cert, key, err := certutil.GenerateSelfSignedCertKey("farnode", nil, nil)
	if err := errors.Join(caErr, err); err != nil {
		t.Fatal(err)
	}
	return &rest.Config{
		Host: server.URL + "/prefix", BearerToken: "farnode", Impersonate: rest.ImpersonationConfig{UserName: "admin"},
		TLSClientConfig: rest.TLSClientConfig{CAData: ca, CertData: cert, KeyData: key},
	}
}

func TestAReviewSendsOnlyThePodsTokenAndQuotesNoAnswer(t *testing.T) {
	seen := make(chan string, 10)
	remote, err := RemoteAt("east", config.Remote{QPS: 1}, credentialedConfig(t, seen, func(w http.ResponseWriter, r *http.Request) {
		switch token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); token {
		case "good":
			_, _ = io.WriteString(w, `{"status": {"userInfo": {"username": "pod"}}}`)
		case "bad":
			http.Error(w, token, http.StatusUnauthorized)
		case "moved":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		default:
			_, _ = io.WriteString(w, `{"status": {"userInfo": {"username": "`+strings.Repeat("x", maxReviewBytes)+`"}}}`)
		}
	}))
	if err != nil {
		t.Fatal(err)
	}
	for token, want := range map[string]string{
		"good": "pod <nil>", "bad": " " + ErrTokenRejected.Error(),
		"moved": " it answers a SelfSubjectReview with status 307", "huge": " its answer is not a SelfSubjectReview",
	} {
		user, err := remote.Review(t.Context(), token)
		if got := fmt.Sprintf("%s %v", user.Username, err); got != want {
			t.Fatalf("%s: got %q, want %q", token, got, want)
		}
		if got := <-seen; got != "/prefix/apis/authentication.k8s.io/v1/selfsubjectreviews[Bearer "+token+"] [] 0" || len(seen) > 0 {
			t.Errorf("the remote saw %s, and %d more requests", got, len(seen))
		}
	}
}

func TestAProxiedRequestHasNoCredentialOfFarnodes(t *testing.T) {
	seen := make(chan string, 1)
	host, err := HostAt(credentialedConfig(t, seen, http.NotFound), 1)
	if err != nil {
		t.Fatal(err)
	}
	proxied, err := host.Proxied()
	if err != nil {
		t.Fatal(err)
	}
	response, err := proxied.Transport.RoundTrip((&http.Request{Method: http.MethodGet, URL: proxied.URL, Header: http.Header{}}).WithContext(t.Context()))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got := <-seen; got != "/prefix[] [] 0" {
		t.Errorf("the host saw %s", got)
	}
}
