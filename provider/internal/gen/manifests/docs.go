package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/kinds"
)

const rightsFile = "docs/reference/rbac.md"

var generatedBlock = regexp.MustCompile(`(?s)<!-- generated: (\w+) -->\n.*?<!-- end -->`)

// rightsPage fills in the tables of a page that is otherwise written by hand.
func rightsPage(plan install.Plan) (files, error) {
	page, err := os.ReadFile(filepath.Join(root, rightsFile))
	if err != nil {
		return nil, err
	}
	some := &kinds.Definition{Resource: kinds.Resource{Plural: "KIND"}, PodOwners: []kinds.Resource{{Plural: "OWNERS"}}}
	everything := plan.Config
	everything.Remote.CreateNamespaces = true
	tables := map[string]string{
		"host": table(slices.Concat(rbac.Always(placeholder, plan.Config.Host.LeaseNamespace), []rbac.Right{rbac.Secrets()},
			rbac.Certificates(certificatesv1.KubeletServingSignerName), rbac.Webhook(placeholder), rbac.HostKind(some)), true),
		"remote": table(rbac.Remote(&everything, []*kinds.Definition{some}), false),
		"kinds":  kindsTable(plan.Definitions),
	}
	return files{rightsFile: generatedBlock.ReplaceAllFunc(page, func(block []byte) []byte {
		opening, _, _ := bytes.Cut(block, []byte("\n"))
		return fmt.Appendf(nil, "%s\n%s<!-- end -->", opening, tables[string(generatedBlock.FindSubmatch(block)[1])])
	})}, nil
}

func table(all []rbac.Right, withLimits bool) string {
	text := "| Resource | Verbs | Why |\n|---|---|---|\n"
	if withLimits {
		text = "| Resource | Verbs | Only | Why |\n|---|---|---|---|\n"
	}
	for _, r := range all {
		cells := []string{"`" + strings.Join(r.Resources, "`, `") + "`", strings.Join(r.Verbs, ", ")}
		if r.APIGroups[0] == "metrics.k8s.io" {
			cells[0] += " of `metrics.k8s.io`"
		}
		if withLimits {
			var limits []string
			if len(r.ResourceNames) > 0 {
				limits = append(limits, "`"+r.ResourceNames[0]+"`")
			}
			if r.Namespace != "" {
				limits = append(limits, "in `"+r.Namespace+"`")
			}
			cells = append(cells, strings.Join(limits, " "))
		}
		text += "| " + strings.Join(append(cells, r.Why), " | ") + " |\n"
	}
	return text
}

func kindsTable(definitions []*kinds.Definition) string {
	text := "| Plugin | KIND | OWNERS |\n|---|---|---|\n"
	for _, d := range definitions {
		var owners []string
		for _, owner := range d.PodOwners {
			owners = append(owners, "`"+owner.String()+"`")
		}
		text += fmt.Sprintf("| `%s` | `%s` %s | %s |\n", d.Plugin, d.Resource, d.Resource.Version, cmp.Or(strings.Join(owners, ", "), "None"))
	}
	return text
}
