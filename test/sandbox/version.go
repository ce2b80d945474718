package sandbox

import (
	"cmp"
	"os"
	"strings"

	"github.com/farnode/farnode/test/sandbox/internal/programs"
)

// These environment variables choose a minor version of Kubernetes, such as 1.30. The default is the newest.
const (
	// HostVersionVariable is for the clusters whose names end in "host".
	HostVersionVariable = "FARNODE_HOST_VERSION"
	// RemoteVersionVariable is for all others.
	RemoteVersionVariable = "FARNODE_REMOTE_VERSION"
)

// releases are the Kubernetes of the hosts and that of the remotes.
type releases struct{ host, remote programs.Release }

func chosenReleases(store *programs.Store) (releases, error) {
	host, hostErr := store.Release(os.Getenv(HostVersionVariable))
	remote, remoteErr := store.Release(os.Getenv(RemoteVersionVariable))
	return releases{host, remote}, cmp.Or(hostErr, remoteErr)
}

func (r releases) of(cluster string) programs.Release {
	if strings.HasSuffix(cluster, "host") {
		return r.host
	}
	return r.remote
}

// AtLeast reports whether the cluster has Kubernetes 1.minor or later.
func (c *Cluster) AtLeast(minor int) bool { return c.Release.Minor >= minor }
