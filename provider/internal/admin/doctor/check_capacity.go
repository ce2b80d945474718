package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// supply is all from which a farnode learns its room.
type supply struct {
	// stated has the resources that the config or a quota limits.
	stated   pool.Amounts
	machines pool.Machines
	// shown is what the Node says that it knows. For a farnode outside the host, that may come from a config which doctor has not seen.
	shown corev1.ResourceList
}

// checkCapacity is silent about a node that takes only pods, and only its own: the remote's scheduler is all the queue that those need.
func checkCapacity(ctx context.Context, d *Doctor) []Finding {
	needsRoom := d.poolName() != "" || d.runsJobs
	if !needsRoom || d.remote == nil {
		return nil
	}
	s, err := d.readSupply(ctx)
	if err != nil {
		return []Finding{notChecked(err)}
	}
	return judgeCapacity(s, d.poolName() != "")
}

// readSupply does without what farnode may not read, as farnode does.
func (d *Doctor) readSupply(ctx context.Context) (supply, error) {
	core := d.remote.Core.CoreV1()
	s := supply{stated: pool.AmountsOf(d.Config.Capacity), shown: placement.KnownAllocatable(d.node)}
	for _, scope := range d.Config.Remote.Scopes() {
		quotas, err := inventory.List[*corev1.ResourceQuota](ctx, core.ResourceQuotas(scope).List, "")
		if err != nil && !apierrors.IsForbidden(err) {
			return s, err
		}
		for _, limit := range pool.QuotaLimits(quotas, pool.Usage{}) {
			s.stated[limit.Resource] = limit.Total
		}
	}
	if !d.Config.Remote.ReadNodes {
		return s, nil
	}
	nodes, err := inventory.List[*corev1.Node](ctx, core.Nodes().List, "")
	if err != nil && !apierrors.IsForbidden(err) {
		return s, err
	}
	s.machines = pool.MachinesOf(nodes)
	return s, nil
}

func judgeCapacity(s supply, inPool bool) []Finding {
	if len(s.stated)+len(s.machines.Allocatable)+len(s.shown) == 0 {
		detail := "the node knows nothing of the remote's size, so it holds no job back, and two jobs can deadlock there with half their pods each"
		if inPool {
			detail += ". Its pool takes it to have room for everything"
		}
		return []Finding{warn(detail, "state capacity in the config, or have the remote's owner set a ResourceQuota or let farnode list and watch nodes")}
	}
	var counted []string
	for _, name := range slices.Sorted(maps.Keys(s.machines.Allocatable)) {
		if _, isStated := s.stated[name]; !isStated && decidesRoom(name) {
			counted = append(counted, string(name))
		}
	}
	if !s.machines.InCloud || len(counted) == 0 {
		return nil
	}
	return []Finding{warn(
		"its room for "+install.FirstFew(counted)+" is the sum of the cloud nodes that the remote has now. If those autoscale, work waits on the host for room that the remote would add",
		"state capacity in the config: the most that the remote can grow to")}
}

// decidesRoom leaves out what a cloud's nodes offer and few workloads run short of, such as network interfaces.
func decidesRoom(name corev1.ResourceName) bool {
	isAccelerator := strings.HasSuffix(string(name), "/gpu") || strings.HasSuffix(string(name), "/tpu")
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || isAccelerator
}
