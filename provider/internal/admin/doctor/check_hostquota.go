package doctor

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/placement"
)

// hostQuotas is what decides whether the host's quotas bind custom resources.
type hostQuotas struct {
	// namespaces have a quota on pods.
	namespaces           []string
	lacksRules, isFenced bool
}

func checkHostQuotas(ctx context.Context, d *Doctor) []Finding {
	if !d.Config.Host.EnforceQuota || len(d.Definitions) == 0 {
		return nil
	}
	quotas, err := inventory.List[*corev1.ResourceQuota](ctx, d.Host.Core.CoreV1().ResourceQuotas(metav1.NamespaceAll).List, "")
	if err != nil {
		return cannotLook(err)
	}
	found := hostQuotas{namespaces: boundNamespaces(quotas)}
	if len(found.namespaces) == 0 {
		return nil
	}
	found.lacksRules = slices.ContainsFunc(d.reviewHost(ctx, rbac.HostQuotaRules()), func(f Finding) bool { return f.YAML != "" })
	policies, err := d.policies(ctx)
	if err != nil {
		return cannotLook(err)
	}
	found.isFenced = d.Installed != nil && slices.ContainsFunc(policies, d.IsOldFence)
	return judgeHostQuotas(found, d.installer())
}

func boundNamespaces(quotas []*corev1.ResourceQuota) []string {
	namespaces := sets.New[string]()
	for _, quota := range quotas {
		for key := range quota.Spec.Hard {
			if _, bindsPods := placement.NodeResource(key); bindsPods {
				namespaces.Insert(quota.Namespace)
			}
		}
	}
	return sets.List(namespaces)
}

func judgeHostQuotas(found hostQuotas, by installer) []Finding {
	where := install.FirstFew(found.namespaces)
	escape := "custom resources escape the ResourceQuotas in " + where + ", since "
	switch {
	case found.lacksRules:
		return []Finding{warn(escape+"farnode may not read those and the LimitRanges",
			"apply the rules that the check of the host's rights prints, or set host.enforceQuota to false")}
	case found.isFenced:
		return []Finding{warn(escape+"the admission policies of an older release refuse farnode's quota pods",
			"upgrade every node of farnode's namespace: "+by.again(""))}
	default:
		return []Finding{ok("the ResourceQuotas in %s bind custom resources too", where)}
	}
}
