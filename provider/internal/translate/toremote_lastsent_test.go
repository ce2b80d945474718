package translate

import (
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAJobIsRefusedOnlyPastTheLimitOnItsSize(t *testing.T) {
	for size, refused := range map[int]bool{100 << 10: false, 150 << 10: true} {
		noise := make([]byte, size)
		must(rand.NewChaCha8([32]byte{}).Read(noise))
		job := payloadWith(t, "{entrypoint: x"+hex.EncodeToString(noise)+"}")
		_, err := eastRules().Resource(builtinKind("ray"), job, job)
		atLimit := fault.IsTerminal(err) && strings.Contains(err.Error(), "the limit is 144 KiB")
		if atLimit != refused || (err != nil) != refused {
			t.Errorf("%d KiB that cannot be compressed: %v", size>>10, err)
		}
	}
}

func TestALongPodIsRememberedCompressed(t *testing.T) {
	r, host := eastRules(), podWith(t, `{containers: [{name: c, image: `+strings.Repeat("a", 2*maxPlainSent)+`}]}`)
	copied := must(r.Pod(host)).Object
	checkSame(t, "packed", strings.HasPrefix(copied.Annotations[marks.SentAnnotation], gzipPrefix), true)
	checkSame(t, "current", r.PodIsCurrent(host, copied), true)
}
