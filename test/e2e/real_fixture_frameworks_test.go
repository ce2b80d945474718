//go:build kinds

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/farnode/farnode/test/sandbox"
)

// slowTimeout is for what waits on a Ray head or a JVM, which take most of a minute of CPU to start.
const slowTimeout = 4 * time.Minute

// awaitSlowly is for a wait of minutes, whose polls must leave the cores to what it waits for.
func (r *rig) awaitSlowly(what, pattern string, get func() (string, error)) {
	r.Helper()
	polls := time.NewTicker(2 * time.Second)
	defer polls.Stop()
	sandbox.Within(r, slowTimeout, func() error {
		<-polls.C
		got, err := get()
		if err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		return parityMatch(what, got, pattern)
	})
}

func (r *rig) awaitHostValue(object, template, pattern string) {
	r.Helper()
	r.awaitSlowly(template+" of "+object, pattern, func() (string, error) { return r.kubectl("get", object, "--output=jsonpath="+template), nil })
}

// checkOnlyCopiesWereWritten takes RESOURCE/NAME for each copy, and RESOURCE/ for a kind that has none. farnode must have created
// each copy once, and have written to no other object of those resources, on either cluster: those are the operator's.
func (r *rig) checkOnlyCopiesWereWritten(copies ...string) {
	r.Helper()
	for _, object := range copies {
		resource, name, _ := strings.Cut(object, "/")
		for cluster, scope := range map[*sandbox.Cluster][2]string{
			r.host: {r.hostUser.Name, r.namespace}, r.remote: {r.remoteUser.Name, r.remoteNamespace},
		} {
			all, own := routingWrites(r, cluster, scope[0], scope[1], resource, ""), routingWrites(r, cluster, scope[0], scope[1], resource, name)
			if name == "" {
				own = nil
			}
			r.equal("the number of farnode's writes to "+resource+" on "+cluster.Name, len(all), len(own))
			if cluster == r.remote && name != "" {
				r.equal("the creates of "+object, len(slices.DeleteFunc(own, func(verb string) bool { return verb != "create" })), 1)
			}
		}
	}
}

func (r *rig) showRemoteWorkOnFailure(resources string) {
	r.Cleanup(func() {
		if !r.Failed() {
			return
		}
		for _, args := range [][]string{
			{"get", "pods,services", "--show-labels"}, {"get", "events"},
			{"get", resources, `--output=jsonpath={range .items[*]}{.metadata.name} {.status}{"\n"}{end}`},
			{"logs", "--selector=!absent", "--all-containers", "--prefix", "--tail=30"},
		} {
			out, _ := r.remote.KubectlCommand(context.Background(), append(args, "--namespace", r.remoteNamespace)...).CombinedOutput()
			r.Logf("%s", out)
		}
	})
}
