package doctor

import (
	"context"

	utilversion "k8s.io/apimachinery/pkg/util/version"

	"github.com/farnode/farnode/provider/internal/version"
)

func checkVersions(ctx context.Context, d *Doctor) []Finding {
	found, err := d.Host.Version(ctx)
	findings := []Finding{judgeVersion("the host", found, err)}
	if d.remote != nil {
		found, err = d.remote.Version(ctx)
		findings = append(findings, judgeVersion("the remote", found, err))
	}
	return findings
}

func judgeVersion(cluster string, found *utilversion.Version, err error) Finding {
	if err != nil {
		return notChecked(err)
	}
	if problem, remedy := version.Unsupported(cluster, found); problem != "" {
		return warn(problem, remedy)
	}
	return ok("%s has Kubernetes v%s", cluster, found)
}
