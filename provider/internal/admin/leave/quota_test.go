package leave

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAQuotaPodStaysIfAnotherNodeHoldsItsJob(t *testing.T) {
	for _, c := range []struct {
		maker, holder string
		leaves        bool
	}{
		{"east", "east", true}, {"west", "east", true}, {"east", "", true},
		{"east", "west", false}, {"west", "west", false}, {"west", "", false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Labels: map[string]string{marks.QuotaLabel: c.maker}, OwnerReferences: []metav1.OwnerReference{{UID: "job"}},
		}}
		if got := leavesWith("east", pod, map[types.UID]string{"job": c.holder}); got != c.leaves {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
