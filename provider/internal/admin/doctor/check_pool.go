package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement/pool"
)

// poolName asks the Node first, since only that says it of a farnode that runs outside the host.
func (d *Doctor) poolName() string {
	if d.node == nil {
		return d.Config.Pool
	}
	return cmp.Or(d.node.Labels[marks.PoolLabel], d.Config.Pool)
}

func checkPool(ctx context.Context, d *Doctor) []Finding {
	name := d.poolName()
	if name == "" {
		return nil
	}
	list, err := d.Host.Core.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: labels.Set{marks.PoolLabel: name}.String()})
	if err != nil {
		return cannotLook(err)
	}
	nodes := slices.DeleteFunc(list.Items, func(n corev1.Node) bool { return n.Labels[marks.ClusterLabel] != n.Name })
	policies, err := d.policies(ctx)
	oldFences := slices.DeleteFunc(policies, func(p admissionv1.ValidatingAdmissionPolicy) bool { return !d.IsOldFence(p) })
	findings := judgePool(name, nodes, oldFences)
	if err != nil {
		findings = append(findings, cannotLook(err)...)
	}
	return findings
}

// judgePool says why the members do not plan together, if they do not. As for them, one that no farnode serves does not count.
func judgePool(name string, nodes []corev1.Node, oldFences []admissionv1.ValidatingAdmissionPolicy) (findings []Finding) {
	var served, unpublished, fenced []string
	for i := range nodes {
		member, publishes := pool.MemberOf(&nodes[i])
		switch {
		case member.Silent:
			continue
		case !publishes:
			unpublished = append(unpublished, member.Name)
		case member.BindsEarly:
			fenced = append(fenced, member.Name)
		}
		served = append(served, member.Name)
	}
	if len(unpublished) > 0 {
		findings = append(findings, warn(
			fmt.Sprintf("in pool %q the first member to claim a workload gets it, since no room is published by %s", name, install.FirstFew(unpublished)),
			"upgrade each of them, and let it watch nodes on the host: farnode join NAME or helm upgrade does both, and farnode doctor NAME prints the rule"))
	}
	firstBinds := fmt.Sprintf("in pool %q the first member to bind a pod gets it, since ", name)
	switch {
	case len(oldFences) > 0:
		names, users := describeFences(oldFences)
		findings = append(findings, warn(firstBinds+"the admission policy "+names+" of an earlier release is still in force",
			"it binds every farnode of its namespace until all that use it are upgraded: run farnode join NAME, or helm upgrade, for "+users))
	case len(fenced) > 0:
		findings = append(findings, warn(firstBinds+"an admission policy of an earlier release has refused a claim by "+install.FirstFew(fenced),
			"run farnode doctor for each of them, which names the policy; if that has just been replaced, wait a minute"))
	}
	if len(findings) == 0 && len(served) > 0 {
		return []Finding{ok("the members of %q plan together: %s", name, install.FirstFew(served))}
	}
	return findings
}

// describeFences names some policies, and every node that keeps one of them in force.
func describeFences(fences []admissionv1.ValidatingAdmissionPolicy) (names, users string) {
	policies, nodes := sets.New[string](), sets.New[string]()
	for _, fence := range fences {
		policies.Insert(fence.Name)
		nodes.Insert(install.UsersOf(&fence)...)
	}
	return install.FirstFew(sets.List(policies)), cmp.Or(strings.Join(sets.List(nodes), ", "), "each node there")
}

func checkHandBacks(_ context.Context, d *Doctor) []Finding {
	return judgeHandBacks(d.poolName(), d.Config.Remote.Finalizer)
}

func judgeHandBacks(poolName string, hasFinalizer bool) []Finding {
	if poolName == "" || hasFinalizer {
		return nil
	}
	return []Finding{warn("remote.finalizer is off, so a workload that has a copy is never handed back to another member, however long it waits",
		"take remote.finalizer out of the config, if the remote's owner allows finalizers")}
}
