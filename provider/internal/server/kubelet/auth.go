package kubelet

import (
	"fmt"
	"net/http"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/virtual-kubelet/virtual-kubelet/node/nodeutil"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// authFilter has the host authenticate and authorize requests. It takes the reviews
// and their caches from virtual-kubelet, but not its choice of the permission
// to ask for, which lets "get" run commands.
type authFilter struct {
	node string
	auth nodeutil.Auth
	log  logrus.FieldLogger
}

func newAuthFilter(o Options, ca *clientCA) (*authFilter, error) {
	auth, err := nodeutil.WebhookAuth(o.Host, o.NodeName, func(c *nodeutil.WebhookAuthConfig) error {
		c.AuthnConfig.ClientCertificateCAContentProvider = ca.bundle
		c.AuthnConfig.TokenAccessReviewTimeout = 10 * time.Second
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("setting up authentication: %w", err)
	}
	return &authFilter{node: o.NodeName, auth: auth, log: o.Log}, nil
}

// authenticate passes on only requests from a user that the host knows.
func (a *authFilter) authenticate(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		who, ok, err := a.auth.AuthenticateRequest(r)
		if err != nil {
			a.log.WithError(err).WithField("client", r.RemoteAddr).Warn("Cannot authenticate a request to the kubelet API")
		}
		if err != nil || !ok {
			writeText(w, http.StatusUnauthorized, "Unauthorized")
			return
		}
		next.ServeHTTP(w, r.WithContext(request.WithUser(r.Context(), who.User)))
	}
}

// require passes on only requests whose user may use verb on one of these
// subresources of the node.
func (a *authFilter) require(next http.Handler, verb string, subresources ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		who, ok := request.UserFrom(r.Context())
		if !ok {
			writeText(w, http.StatusUnauthorized, "Unauthorized")
			return
		}
		asked := fmt.Sprintf("(user=%s, verb=%s, resource=nodes, subresource(s)=%v)", who.GetName(), verb, subresources)
		for _, subresource := range subresources {
			decision, _, err := a.auth.Authorize(r.Context(), authorizer.AttributesRecord{
				User:            who,
				Verb:            verb,
				APIVersion:      "v1",
				Resource:        "nodes",
				Subresource:     subresource,
				Name:            a.node,
				ResourceRequest: true,
			})
			if decision == authorizer.DecisionAllow {
				next.ServeHTTP(w, r)
				return
			}
			if err != nil {
				a.log.WithError(err).Warn("The host did not review a request to the kubelet API")
				writeText(w, http.StatusInternalServerError, "Authorization error "+asked)
				return
			}
		}
		writeText(w, http.StatusForbidden, "Forbidden "+asked)
	}
}
