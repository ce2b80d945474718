package hostapi

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

var (
	// requestInfo reads a path as the API server does.
	requestInfo = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	methods     = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
)

// checkRequest refuses what could bring a credential of the host's to the remote, whatever the account's RBAC rules allow.
func checkRequest(r *http.Request) *refusal {
	switch {
	case !slices.Contains(methods, r.Method):
		return forbidden(refusedRequest, "only the methods %s are passed on", strings.Join(methods, ", "))
	case !isPlainPath(r.URL.Path):
		return forbidden(refusedRequest, "a path with an empty or a dot segment, a backslash, a control character or a double encoding is not passed on")
	case impersonates(r.Header):
		// Without the headers it would run with other rights than its sender means.
		return forbidden(refusedRequest, "a forwarded pod may not impersonate")
	case r.Header.Get("Upgrade") != "" && upgradeOf(r.Header) == "":
		return forbidden(refusedRequest, "a connection is upgraded only to WebSocket or SPDY")
	default:
		return checkResource(r.Method, r.URL.Path)
	}
}

// isPlainPath is true for a decoded path that no server on the way can read as another. No name in the API holds a percent sign.
func isPlainPath(decoded string) bool {
	clean := path.Clean("/" + decoded)
	isClean := decoded == clean || (decoded == clean+"/" && clean != "/")
	return isClean && !strings.ContainsAny(decoded, `%\`) && !strings.ContainsFunc(decoded, unicode.IsControl)
}

func checkResource(method, plainPath string) *refusal {
	info, err := requestInfo.NewRequestInfo(&http.Request{Method: method, URL: &url.URL{Path: strings.ToLower(plainPath)}})
	isWrite := method != http.MethodGet && method != http.MethodHead
	switch {
	case err != nil:
		return forbidden(refusedRequest, "the path names a verb and no resource")
	case info.Resource == "serviceaccounts" && info.Subresource != "":
		return forbidden(refusedRequest, "a forwarded pod may not make a TokenRequest, since the host's tokens never leave the host")
	case info.APIGroup == certificatesv1.GroupName && strings.HasSuffix(info.Resource, "requests") && isWrite:
		return forbidden(refusedRequest, "a forwarded pod may not request or approve a certificate, which would outlast its access")
	case info.Subresource == "proxy" || info.Verb == "proxy":
		return forbidden(refusedRequest, "a forwarded pod may not use the API server as a proxy; network.hostServices lists the Services that it may reach")
	default:
		return nil
	}
}
