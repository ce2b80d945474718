package cluster

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
)

// tokenPayload is what farnode reads of a JWT. It is not verified, since the token is farnode's own.
type tokenPayload struct {
	Subject string `json:"sub"`
	Expires int64  `json:"exp"`
}

// payloadOf is empty for a token that is no JWT.
func payloadOf(jwt string) tokenPayload {
	parts := strings.Split(jwt, ".")
	if len(parts) != 3 {
		return tokenPayload{}
	}
	var payload tokenPayload
	decoded, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(decoded, &payload) != nil {
		return tokenPayload{}
	}
	return payload
}

// expiryOf returns when the client certificate or the token ends, or the zero time if neither says.
func expiryOf(c *rest.Config) time.Time {
	if chain, err := certutil.ParseCertsPEM(c.CertData); err == nil {
		return chain[0].NotAfter
	}
	if seconds := payloadOf(c.BearerToken).Expires; seconds > 0 {
		return time.Unix(seconds, 0)
	}
	return time.Time{}
}

// Expiry returns when the credentials in force end. It is zero if they do not, or come from an exec plugin.
func (r *Remote) Expiry() time.Time { return r.current.Load().expiry }
