package install

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestATokenThatWasMadeForAnotherNodeOrHostIsKnown(t *testing.T) {
	for _, c := range []struct{ node, host, want string }{
		{"east", "ours", "<nil>"},
		{"east", "", "<nil>"},
		{"", "", "<nil>"},
		{"west", "ours", `for node "west"`},
		{"east", "theirs", "for another host"},
	} {
		var secret corev1.Secret
		secret.Labels, secret.Annotations = Labels(c.node), map[string]string{marks.HostClusterAnnotation: c.host}
		if got := fmt.Sprint(CheckTokenOwner(secret, marks.Owner{Host: "ours", Node: "east"})); !strings.Contains(got, c.want) {
			t.Errorf("node %q of host %q: got %s, want %s", c.node, c.host, got, c.want)
		}
	}
}
