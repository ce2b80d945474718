package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	tokenRequestQPS = 200
	maxReviewBytes  = 64 << 10
)

// Proxied is how the requests of remote pods reach the host. It shares no connection and no rate limit with farnode's own work.
type Proxied struct {
	URL *url.URL
	// Transport sends none of farnode's credentials.
	Transport http.RoundTripper
	// tokens has them.
	tokens Clients
}

// Proxied makes no request. It follows the host's kubeconfig.
func (h *Host) Proxied() (p *Proxied, err error) {
	p = &Proxied{URL: h.first, Transport: currentTransport{h.connection, func(c *credentials) http.RoundTripper { return c.proxied }}}
	p.tokens, err = h.clients(separateTransport, tokenRequestQPS)
	return p, err
}

func proxiedTransport(config *rest.Config) (http.RoundTripper, error) {
	anonymous := rest.AnonymousClientConfig(config)
	anonymous.Dial, anonymous.DisableCompression = newDialer().DialContext, true
	// Upgrades need HTTP/1.1. And over HTTP/2, 4 MiB would pile up here for every reader that is slow.
	anonymous.NextProtos = []string{"http/1.1"}
	return rest.TransportFor(anonymous)
}

// RequestToken returns a token of a host pod's account, which the host takes only while that very pod exists.
func (p *Proxied) RequestToken(ctx context.Context, pod *corev1.Pod, lifetime time.Duration) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(lifetime.Seconds())),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}}
	request, err := p.tokens.Core.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(ctx, pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return request.Status.Token, nil
}

// ErrTokenRejected says that the remote does not take a token.
var ErrTokenRejected = errors.New("the remote does not accept the token")

// Review asks the remote whose a token is. It sends that token and no credential of farnode's, follows no redirect,
// and quotes nothing of the answer in an error.
func (r *Remote) Review(ctx context.Context, token string) (user authenticationv1.UserInfo, err error) {
	current := r.current.Load()
	location := current.server.JoinPath("/apis/authentication.k8s.io/v1/selfsubjectreviews")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, location.String(),
		strings.NewReader(`{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}`))
	if err != nil {
		return user, err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json"}}
	response, err := current.anonymous.RoundTrip(request)
	if err != nil {
		return user, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusCreated, http.StatusOK:
	case http.StatusUnauthorized:
		return user, ErrTokenRejected
	default:
		return user, fmt.Errorf("it answers a SelfSubjectReview with status %d", response.StatusCode)
	}
	var review authenticationv1.SelfSubjectReview
	if json.NewDecoder(io.LimitReader(response.Body, maxReviewBytes)).Decode(&review) != nil {
		return user, errors.New("its answer is not a SelfSubjectReview")
	}
	return review.Status.UserInfo, nil
}
