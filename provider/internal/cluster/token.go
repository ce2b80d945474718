package cluster

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/farnode/farnode/provider/internal/marks"
)

// TokenDigestPath is where a replica serves Remote.TokenDigest, at its metrics address.
const TokenDigestPath = "/token-digest"

// TokenDigest stands for a service account's token that does not expire. It is empty for any other, which might be guessed from it.
func TokenDigest(token string) string {
	if _, lasting := AccountOfLastingToken(token); !lasting {
		return ""
	}
	return marks.Digest(16, token)
}

// TokenDigest returns that of the token in force.
func (r *Remote) TokenDigest() string { return TokenDigest(r.current.Load().pinned().BearerToken) }

// AccountOfLastingToken is false unless the token is a service account's, and does not expire.
func AccountOfLastingToken(token string) (account types.NamespacedName, lasting bool) {
	payload := payloadOf(token)
	namespace, name, err := serviceaccount.SplitUsername(payload.Subject)
	return types.NamespacedName{Namespace: namespace, Name: name}, err == nil && payload.Expires == 0
}
