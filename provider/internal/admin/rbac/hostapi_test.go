package rbac

import (
	"fmt"
	"slices"
	"testing"

	"github.com/farnode/farnode/provider/config"
)

func TestTokensAndWritesToSecretsAreGrantedOnlyByName(t *testing.T) {
	granted := func(c *config.Config) (texts []string) {
		for _, r := range Host(c, "own", nil) {
			isNewOnSecrets := r.Resources[0] == "secrets" && r.String() != "get, list, watch secrets"
			if r.Resources[0] == "serviceaccounts/token" || isNewOnSecrets {
				texts = append(texts, fmt.Sprint(r, " ", r.Namespace, r.ResourceNames))
			}
		}
		return texts
	}
	c := &config.Config{NodeName: "east"}
	if got := granted(c); got != nil {
		t.Errorf("with nothing listed: %q", got)
	}
	c.Network.HostAPI = []config.HostAccount{{Namespace: "a", ServiceAccount: "one"}, {Namespace: "b", ServiceAccount: "two"}}
	c.Logs.Export.HeadersSecret = "headers"
	want := []string{
		"get secrets own[headers]", "get, update secrets own[hostapi-farnode-east]",
		"create serviceaccounts/token a[one]", "create serviceaccounts/token b[two]",
	}
	if got := granted(c); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
