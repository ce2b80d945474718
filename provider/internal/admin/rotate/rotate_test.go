package rotate

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

func TestOnlyALastingTokenThatNobodyElseKeepsIsReplaced(t *testing.T) {
	token := func(payload string) string {
		return "token: a." + base64.RawURLEncoding.EncodeToString([]byte(payload)) + ".c"
	}
	lasting := token(`{"sub": "system:serviceaccount:ml:farnode"}`)
	keeper := []metav1.OwnerReference{{Kind: "ExternalSecret", Name: "east", Controller: new(true)}}
	for name, c := range map[string]struct {
		user   string
		owners []metav1.OwnerReference
		want   string
	}{
		"a lasting token":  {user: lasting, want: "ml/farnode <nil>"},
		"one that expires": {user: token(`{"sub": "system:serviceaccount:ml:farnode", "exp": 1}`), want: "from the remote's owner"},
		"a person's":       {user: token(`{"sub": "me"}`), want: "from the remote's owner"},
		"a controller's":   {user: lasting, owners: keeper, want: "kept by ExternalSecret east"},
	} {
		kubeconfig := `{apiVersion: v1, kind: Config, contexts: [{name: a, context: {cluster: a, user: a}}],
  clusters: [{name: a, cluster: {server: "https://remote.example"}}], users: [{name: a, user: {` + c.user + `}}]}`
		_, account, err := tokenIn(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{OwnerReferences: c.owners}, Data: map[string][]byte{install.KubeconfigKey: []byte(kubeconfig)},
		})
		if got := fmt.Sprint(account, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %q", name, got, c.want)
		}
	}
}
