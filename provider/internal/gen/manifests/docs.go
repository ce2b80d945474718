package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/kinds"
)

const rbacFile = "docs/reference/rbac.md"

var generatedBlock = regexp.MustCompile(`(?s)<!-- generated: (\w+) -->\n.*?<!-- end -->`)

// rbacPage fills in the tables of a page that is otherwise written by hand.
func rbacPage(plan install.Plan) (files, error) {
	page, err := os.ReadFile(filepath.Join(root, rbacFile))
	if err != nil {
		return nil, err
	}
	some := &kinds.Definition{Resource: kinds.Resource{Plural: "KIND"}, PodOwners: []kinds.Resource{{Plural: "OWNERS"}}}
	everything := plan.Config
	everything.Remote.CreateNamespaces, everything.Volumes.Provision = true, true
	var host []rbac.Rule
	everything.Logs.Export = config.LogExport{HeadersSecret: "HEADERS", TLSSecret: "TLS"}
	for _, set := range rbac.HostRuleSets(&everything, plan.Namespace) {
		host = append(host, set.Rules...)
	}
	host = append(host, rbac.HostAccount(config.HostAccount{Namespace: "NAMESPACE", ServiceAccount: "ACCOUNT"}))
	tables := map[string]string{
		"host":   rulesTable(slices.Concat(host, rbac.HostKind(placeholder, some), rbac.HostKindOff(kinds.Resource{Plural: "OFF"})), true),
		"remote": rulesTable(rbac.Remote(&everything, []*kinds.Definition{some}), false),
		"kinds":  kindsTable(plan.Definitions),
	}
	return files{rbacFile: generatedBlock.ReplaceAllFunc(page, func(block []byte) []byte {
		name := string(generatedBlock.FindSubmatch(block)[1])
		return fmt.Appendf(nil, "<!-- generated: %s -->\n%s<!-- end -->", name, tables[name])
	})}, nil
}

func rulesTable(all []rbac.Rule, withLimits bool) string {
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
