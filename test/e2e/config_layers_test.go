package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/farnode/farnode/test/sandbox"
)

func TestALayerWithASectionCommentedOutAdmitsNoOtherNamespace(t *testing.T) {
	parallel(t)
	layer := filepath.Join(t.TempDir(), "layer.yaml")
	// The capacity shows on the node which version of the layer is in force.
	save := func(r *rig, cpu int, host string) {
		r.must(os.WriteFile(layer, fmt.Appendf(nil, "%scapacity: {cpu: %d}\n%s", configHeader, cpu, host), 0o600))
	}
	r := newRig(t, setup{flags: []string{"--config", layer}, before: func(r *rig, options *sandbox.FarnodeOptions) {
		options.Config += fmt.Sprintf("host: {namespaces: [%q]}\n", "*"+r.namespace[1:])
		save(r, 5, "host:\n  # qps: 100\n")
	}})
	outsider := r.asNewTenant()
	checkWhoIsAdmitted := func(name string, cpu int64) {
		sandbox.Eventually(t, func() error {
			node, err := r.hostNode()
			return wantThat(err == nil && node.Status.Capacity.Cpu().Value() == cpu, "the layer is not in force")
		})
		outsider.create("outsider-"+name, "true", unschedulable)
		outsider.awaitRefusal("outsider-"+name, "see host.namespaces")
		r.create(name, "true", unschedulable)
		r.awaitCopy(name)
	}
	checkWhoIsAdmitted("at-start", 5)

	save(r, 7, "host:\n  namespaces:\n  # - other\n")
	checkWhoIsAdmitted("reloaded", 7)
}
