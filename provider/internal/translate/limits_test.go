package translate

import (
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
)

func TestAJobIsRefusedOnlyPastTheLimitOnItsSize(t *testing.T) {
	for size, refused := range map[int]bool{100 << 10: false, 150 << 10: true} {
		noise := make([]byte, size)
		must(rand.NewChaCha8([32]byte{}).Read(noise))
		job := essenceWith(t, "{entrypoint: x"+hex.EncodeToString(noise)+"}")
		_, err := eastRules().Resource(builtinKind("ray"), job, job)
		if got := fault.IsTerminal(err) && strings.Contains(err.Error(), "the limit is 144 KiB"); got != refused || !refused && err != nil {
			t.Errorf("%d KiB that cannot be compressed: %v", size>>10, err)
		}
	}
}

func TestAPodsOwnTokenVolumeStays(t *testing.T) {
	host := podWith(t, `{automountServiceAccountToken: false, containers: [{name: main}],
  volumes: [{name: kube-api-access-own, projected: {sources: [{serviceAccountToken: {path: token}}]}}]}`)
	checkSame(t, "volumes", must(eastRules().Pod(host)).Object.Spec.Volumes, host.Spec.Volumes)
}

func TestAFieldThatTheRemoteDropsIsNamed(t *testing.T) {
	sent := podWith(t, "{hostUsers: false, containers: [{name: main}]}")
	kept := &corev1.Pod{Spec: *sent.Spec.DeepCopy()}
	kept.Spec.HostUsers, kept.Spec.DNSPolicy = nil, corev1.DNSClusterFirst
	checkSame(t, "dropped", DroppedFields(sent, kept), []string{"spec.hostUsers"})
}
