package doctor

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/translate"
)

// operatorSigns are what shows an operator for one kind on the host, with no knowledge of any one operator.
type operatorSigns struct {
	definition *kinds.Definition
	// workloads are the node's, and objects are all of the kind.
	workloads []inventory.Workload
	objects   []*unstructured.Unstructured
	// pod, if it is not empty, runs and may write the kind's status in podScope. An empty scope is every namespace.
	pod, podScope string
}

// checkHostOperators looks for an operator on the host that would run a forwarded job a second time.
func checkHostOperators(ctx context.Context, d *Doctor) (findings []Finding) {
	host := inventory.New(d.Host)
	work, err := host.Of(ctx, &d.Config, d.Definitions)
	if err != nil {
		return []Finding{notChecked(err)}
	}
	grants, err := listGrants(ctx, d.Host)
	if err != nil {
		return []Finding{notChecked(err)}
	}
	for _, kind := range crds.Kinds(d.Definitions) {
		definition, objects, err := host.Resources(ctx, kind)
		if definition != nil {
			signs := operatorSigns{definition: definition, workloads: work.Workloads, objects: objects}
			signs.pod, signs.podScope, err = d.findOperatorPod(ctx, definition, grants)
			findings = append(findings, judgeHostOperator(&d.Config, signs)...)
		}
		if err != nil {
			return append(findings, notChecked(err))
		}
	}
	if len(findings) == 0 {
		return []Finding{ok("none is seen to compete for the node's jobs")}
	}
	return findings
}

func (d *Doctor) findOperatorPod(ctx context.Context, definition *kinds.Definition, grants []grant) (pod, scope string, err error) {
	if webhookCovers(&d.Config, definition) {
		return "", "", nil
	}
	for _, g := range grants {
		reachesNode := g.namespace == "" || mayUseNode(&d.Config, g.namespace)
		if !reachesNode || !g.operates(definition) {
			continue
		}
		pod, err := podRunningAs(ctx, d.Host, g.subjects)
		if pod != "" || err != nil {
			return pod, g.namespace, err
		}
	}
	return "", "", nil
}

// judgeHostOperator returns a finding for the surest sign, if there is any.
func judgeHostOperator(c *config.Config, signs operatorSigns) []Finding {
	d := signs.definition
	fix := "scope that operator to namespaces that do not use this node"
	if !d.ManagedBy.IsZero() {
		fix = "set webhook.enabled in farnode's config, or " + fix
	}
	for _, w := range signs.workloads {
		ended := w.State == translate.StateSucceeded || w.State == translate.StateFailed
		if w.Definition != d || ended {
			continue
		}
		if operator := translate.OperatorOf(w.Resource); operator != "" {
			return []Finding{fail(fmt.Sprintf("the host's own operator (%s) acts on %s, which is for this node", operator, w), fix)}
		}
	}
	switch {
	case webhookCovers(c, d):
		return nil
	case signs.pod != "" && signs.podScope == "":
		return []Finding{fail(fmt.Sprintf("pod %s may operate %s in every namespace, and would run forwarded jobs a second time",
			signs.pod, d.Resource), fix)}
	case signs.pod != "":
		return []Finding{warn(fmt.Sprintf("pod %s may operate %s in %q, and would run jobs forwarded from there a second time",
			signs.pod, d.Resource, signs.podScope), fix)}
	}
	for _, object := range signs.objects {
		if operator := translate.OperatorOf(object); operator != "" && mayUseNode(c, object.GetNamespace()) {
			return []Finding{warn(fmt.Sprintf("%s writes the status of %s in %q, and would run jobs forwarded from there a second time",
				operator, d.Resource, object.GetNamespace()), fix)}
		}
	}
	return nil
}

// webhookCovers reports whether farnode's webhook tells the host's operator to leave forwarded jobs alone.
func webhookCovers(c *config.Config, d *kinds.Definition) bool {
	return c.Webhook.Enabled && !d.ManagedBy.IsZero()
}

// mayUseNode takes a selector to match any namespace.
func mayUseNode(c *config.Config, namespace string) bool {
	return len(c.Host.Namespaces) == 0 || c.Host.NamespaceSelector != nil || c.Host.Namespaces.Match(namespace)
}
