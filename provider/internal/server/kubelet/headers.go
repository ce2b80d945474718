package kubelet

import (
	"net/http"
	"strings"
)

// Only listed headers cross. client-go would let a caller's Authorization
// replace farnode's own, and the remote would obey Impersonate-User.

// upgradeRequestHeader is what the remote needs of a caller's header to agree
// on SPDY or a WebSocket.
func upgradeRequestHeader(in http.Header) http.Header {
	out := only(in, "Upgrade", "X-Stream-Protocol-Version", "Sec-Websocket-Key", "Sec-Websocket-Version")
	out.Set("Connection", "Upgrade")

	var protocols []string
	for _, line := range in.Values("Sec-Websocket-Protocol") {
		for protocol := range strings.SplitSeq(line, ",") {
			// Browsers cannot set Authorization, and send their host token here.
			protocol = strings.TrimSpace(protocol)
			if protocol != "" && !strings.HasPrefix(strings.ToLower(protocol), "base64url.bearer.") {
				protocols = append(protocols, protocol)
			}
		}
	}
	if len(protocols) > 0 {
		out.Set("Sec-Websocket-Protocol", strings.Join(protocols, ", "))
	}
	return out
}

func upgradeResponseHeader(in http.Header) http.Header {
	return only(in, "Connection", "Upgrade", "X-Stream-Protocol-Version", "Sec-Websocket-Accept", "Sec-Websocket-Protocol")
}

// textHeader keeps a browser from running what a container or the remote wrote.
func textHeader() http.Header {
	return http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "X-Content-Type-Options": {"nosniff"}}
}

func only(in http.Header, names ...string) http.Header {
	out := http.Header{}
	for _, name := range names {
		for _, value := range in.Values(name) {
			out.Add(name, value)
		}
	}
	return out
}
