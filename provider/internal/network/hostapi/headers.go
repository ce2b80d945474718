package hostapi

import (
	"encoding/base64"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	protocolHeader = "Sec-Websocket-Protocol"
	// bearerProtocol starts the subprotocol in which a WebSocket client may present its token.
	bearerProtocol = "base64url.bearer.authorization.k8s.io."
)

// Only these headers pass, in their canonical spelling. None can carry a credential or say who the client is.
var (
	requestHeaders = []string{
		"Accept", "Accept-Encoding", "Content-Type", "If-Modified-Since", "If-None-Match", "Kubectl-Command", "Kubectl-Session", "User-Agent",
		// The API server refuses a watch over WebSocket that has no Origin.
		"Origin", "Sec-Websocket-Extensions", "Sec-Websocket-Key", "Sec-Websocket-Version", "X-Stream-Protocol-Version",
	}
	responseHeaders = []string{
		"Audit-Id", "Cache-Control", "Content-Encoding", "Content-Length", "Content-Type", "Date", "Etag", "Expires", "Last-Modified",
		"Retry-After", "Vary", "Warning", "X-Content-Type-Options", "X-Kubernetes-Pf-Flowschema-Uid", "X-Kubernetes-Pf-Prioritylevel-Uid",
		"Connection", "Upgrade", "Sec-Websocket-Accept", "Sec-Websocket-Extensions", protocolHeader,
		"X-Accepted-Stream-Protocol-Versions", "X-Stream-Protocol-Version",
	}
)

// tokenOf returns the bearer token of a request, or "" if it has none that a header could carry.
func tokenOf(header http.Header) string {
	if scheme, token, _ := strings.Cut(header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	for _, protocol := range protocolsOf(header) {
		if encoded, found := strings.CutPrefix(protocol, bearerProtocol); found {
			if token, err := base64.RawURLEncoding.DecodeString(encoded); err == nil && httpguts.ValidHeaderFieldValue(string(token)) {
				return string(token)
			}
		}
	}
	return ""
}

func protocolsOf(header http.Header) []string {
	return strings.FieldsFunc(strings.Join(header.Values(protocolHeader), ","), func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
}

func impersonates(header http.Header) bool {
	for name := range header {
		if strings.HasPrefix(name, "Impersonate-") {
			return true
		}
	}
	return false
}

// upgradeOf returns the protocol of exec, attach, port-forward or a watch that a request asks for, or "".
// Any other, such as h2c, could carry requests that the proxy does not see.
func upgradeOf(header http.Header) string {
	protocol := header.Get("Upgrade")
	if strings.EqualFold(protocol, "websocket") || strings.EqualFold(protocol, "SPDY/3.1") {
		return protocol
	}
	return ""
}

// headerForHost returns what the host gets of a pod's request.
func headerForHost(in http.Header, hostToken string) http.Header {
	out := pick(in, requestHeaders)
	out.Set("Authorization", "Bearer "+hostToken)
	if protocol := upgradeOf(in); protocol != "" {
		out.Set("Connection", "Upgrade")
		out.Set("Upgrade", protocol)
	}
	var protocols []string
	for _, protocol := range protocolsOf(in) {
		if !strings.Contains(strings.ToLower(protocol), bearerProtocol) {
			protocols = append(protocols, protocol)
		}
	}
	if len(protocols) > 0 {
		out.Set(protocolHeader, strings.Join(protocols, ", "))
	}
	return out
}

// headerForPod returns what a pod gets of the host's response. A redirect stays only if it leads back to the proxy, as OpenAPI's do.
func headerForPod(in http.Header) http.Header {
	out := pick(in, responseHeaders)
	if target, _, _ := strings.Cut(in.Get("Location"), "?"); isPlainPath(target) {
		out.Set("Location", in.Get("Location"))
	}
	return out
}

func pick(from http.Header, names []string) http.Header {
	picked := http.Header{}
	for _, name := range names {
		if values := from[name]; len(values) > 0 {
			picked[name] = values
		}
	}
	return picked
}
