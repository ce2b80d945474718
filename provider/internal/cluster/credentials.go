package cluster

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/farnode/farnode/provider/internal/marks"
)

// credentials are one reading of a kubeconfig.
type credentials struct {
	// kubeconfigs are the files that it was read from, if it may be read again.
	kubeconfigs        []string
	config             *rest.Config
	contents           fileContents
	server             *url.URL
	fingerprint        string
	expiry             time.Time
	transport, upgrade http.RoundTripper
	// separate shares no connection with those two.
	separate http.RoundTripper
	// anonymous has connections of its own, and sends none of the credentials.
	anonymous http.RoundTripper
	// proxied is the same, for the requests that pods send to the host.
	proxied http.RoundTripper
	// plugin is nil unless an exec plugin gives the credentials.
	plugin *execPlugin
	// asksForUser takes farnode's name only from the cluster, which may know another cluster's token by any name.
	asksForUser bool

	// mu guards what requests have shown about who farnode is.
	mu            sync.Mutex
	authorization string
	user          string
	userKnown     bool
}

func readCredentials(source kubeconfigSource, dialer *connrotation.Dialer) (*credentials, error) {
	// Read first, so that a change while it is parsed still shows as one.
	text := readContents(source.files, &rest.Config{}).kubeconfig
	config, err := source.read()
	if err != nil {
		return nil, err
	}
	contents := readContents(source.files, config)
	contents.kubeconfig = text
	c, err := newCredentials(config, contents, dialer)
	if err != nil {
		return nil, err
	}
	c.kubeconfigs = source.files
	return c, nil
}

// isCurrent reports whether the files still hold what was read.
func (c *credentials) isCurrent() bool { return c.contents == readContents(c.kubeconfigs, c.config) }

func newCredentials(config *rest.Config, contents fileContents, dialer *connrotation.Dialer) (c *credentials, err error) {
	c = &credentials{config: config, contents: contents}
	config = c.pinned()
	c.expiry = expiryOf(config)
	if c.plugin, err = execPluginOf(c.config); err != nil {
		return nil, err
	}
	if c.proxied, err = proxiedTransport(config); err != nil {
		return nil, err
	}
	config.Dial = dialer.DialContext
	config.UserAgent = userAgent()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return tokenReader{c, next} })
	if c.server, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, err
	}
	c.server.Path = strings.TrimSuffix(c.server.Path, "/")
	c.fingerprint = marks.Digest(16, c.server.String(), string(c.config.CAData)+contents.ca)
	if c.transport, err = c.plugin.transport(config, rest.TransportFor); err != nil {
		return nil, err
	}
	if c.anonymous, err = rest.TransportFor(rest.AnonymousClientConfig(config)); err != nil {
		return nil, err
	}
	if c.separate, err = c.plugin.transport(config, logTransport); err != nil {
		return nil, err
	}
	http1 := rest.CopyConfig(config)
	http1.NextProtos = []string{"http/1.1"}
	c.upgrade, err = c.plugin.transport(http1, rest.TransportFor)
	return c, err
}

// pinned returns the config with the contents of its files in their place. client-go would
// otherwise read them again by itself, and take up a broken one that Reload has rejected. Nor does it run the exec plugin.
func (c *credentials) pinned() *rest.Config {
	config := new(*c.config)
	config.ExecProvider = nil
	if c.contents.ca != "" {
		config.CAData, config.CAFile = []byte(c.contents.ca), ""
	}
	if token := strings.TrimSpace(c.contents.token); token != "" {
		config.BearerToken, config.BearerTokenFile = token, ""
	}
	if c.contents.cert != "" && c.contents.key != "" {
		config.CertData, config.CertFile = []byte(c.contents.cert), ""
		config.KeyData, config.KeyFile = []byte(c.contents.key), ""
	}
	return config
}

// tokenReader sees the token that is really sent, wherever it came from.
type tokenReader struct {
	credentials *credentials
	next        http.RoundTripper
}

func (t tokenReader) RoundTrip(request *http.Request) (*http.Response, error) {
	t.credentials.learnUser(request.Header.Get("Authorization"))
	return t.next.RoundTrip(request)
}

func (t tokenReader) WrappedRoundTripper() http.RoundTripper { return t.next }

const serviceAccountPrefix = "system:serviceaccount:"

// learnUser takes farnode's name from a service account's token, unless it impersonates another.
func (c *credentials) learnUser(authorization string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.asksForUser || authorization == c.authorization {
		return
	}
	c.authorization = authorization
	subject := payloadOf(authorization).Subject
	if strings.HasPrefix(subject, serviceAccountPrefix) && c.config.Impersonate.UserName == "" {
		c.user, c.userKnown = subject, true
	}
}

// identify asks the cluster who farnode is, unless a service account's token has said so.
func (c *credentials) identify(ctx context.Context, client kubernetes.Interface) error {
	c.mu.Lock()
	known := c.userKnown
	c.mu.Unlock()
	if known {
		return nil
	}
	user := c.config.Impersonate.UserName
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	unavailable := apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
	if err == nil {
		user = review.Status.UserInfo.Username
	} else if !unavailable {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.user, c.userKnown = user, true
	return nil
}

func (c *credentials) account() types.NamespacedName {
	c.mu.Lock()
	defer c.mu.Unlock()
	account, isAccount := strings.CutPrefix(c.user, serviceAccountPrefix)
	if !isAccount {
		return types.NamespacedName{}
	}
	namespace, name, _ := strings.Cut(account, ":")
	return types.NamespacedName{Namespace: namespace, Name: name}
}
