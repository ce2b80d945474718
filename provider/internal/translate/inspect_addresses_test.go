package translate

import (
	"fmt"
	"testing"

	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestNamesThatCouldBeServicesAreFound(t *testing.T) {
	pod := podWith(t, `{containers: [{args: ["http://db/x", "cache:6379", "a.b.svc.cluster.local", "minio.flyte",
  "db-0.ring.team", "db-0.peers.$(NS).svc", "word", "www.example.com", "kubernetes.default.svc"]}]}`)
	found := Addresses(kinds.PlainPod, "team", must(PodObject(pod)))
	checkSame(t, "addresses", fmt.Sprint(found),
		"[{team/db false} {team/cache false} {b/a true} {flyte/minio false} {team/ring false} {team/peers false}]")
}
