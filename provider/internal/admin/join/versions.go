package join

import (
	"context"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/version"
)

// warnOfVersion says nothing of a cluster that does not tell its version, which is no reason not to join.
func (j *Join) warnOfVersion(ctx context.Context, name string, c *cluster.Clients) {
	found, err := c.Version(ctx)
	if err != nil {
		return
	}
	if problem, remedy := version.Unsupported(name, found); problem != "" {
		j.say("warning: %s; %s", problem, remedy)
	}
}
