package translate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/config"
)

func TestAJobSetsOwnClaimsNeedProvisioningAndGetAMappedClass(t *testing.T) {
	for _, c := range []struct {
		provision  bool
		spec, want string
	}{
		{false, "storageClassName: fast", "see volumes.provision"},
		{true, "storageClassName: fast", "storageClassName:theirs"},
		{true, "volumeName: disk", "volumeName cannot be forwarded"},
		{true, "selector: {matchLabels: {a: b}}", "selector cannot be forwarded"},
		{true, "dataSourceRef: {name: old}", "dataSourceRef cannot be forwarded"},
	} {
		job, r := payloadWith(t, "{volumeClaimPolicies: [{templates: [{metadata: {name: data}, spec: {"+c.spec+"}}]}]}"), eastRules()
		r.Config.Volumes.Provision, r.Config.Host.Namespaces = c.provision, []string{job.GetNamespace()}
		r.Config.Mappings.StorageClasses = config.Map{{Name: "fast", Remote: new("theirs")}}
		copied, err := r.Resource(builtinKind("jobset"), job, job)
		if got := fmt.Sprint(copied.Object, err); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %q", c.spec, got, c.want)
		}
	}
}
