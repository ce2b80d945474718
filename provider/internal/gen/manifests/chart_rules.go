package main

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/kinds"
)

// chartRule is an item of the list from which the chart's rbac.yaml makes roles.
type chartRule struct {
	Namespace string            `json:"namespace"`
	Rule      rbacv1.PolicyRule `json:"rule"`
}

// writeRules writes the template that makes the choice of rbac.Host.
func writeRules(t *template, c *config.Config) {
	for _, set := range rbac.HostRuleSets(c, namespacePlaceholder) {
		writeRuleSet(t, set)
	}
	t.block("range $account := "+dig("network.hostAPI", "list"), func() {
		writeEach(t, rbac.HostAccount(config.HostAccount{Namespace: accountHomePlaceholder, ServiceAccount: accountPlaceholder}))
	})
	t.block(`range $kind := include "farnode.kinds" $ | fromJsonArray`, func() {
		t.line(`{{- $resource := $kind.resource }}`)
		writeEach(t, rbac.HostKind(c.NodeName, &kinds.Definition{Resource: resourcePlaceholder})...)
		t.block(`range $resource := $kind.podOwners`, func() { writeEach(t, rbac.HostPodOwner(resourcePlaceholder)) })
	})
	t.block(`range $resource := include "farnode.resourcesOff" $ | fromJsonArray`, func() { writeEach(t, rbac.HostKindOff(resourcePlaceholder)...) })
	// Helm cannot delete what it has not made, as join does, so farnode gets the right for as long as the policy is there.
	t.block(`range $policy := include "farnode.leftoverPolicies" $ | fromJsonArray`, func() { writeEach(t, rbac.HostRemoval(policyPlaceholder)) })
}

func writeRuleSet(t *template, set rbac.RuleSet) {
	write := func() { writeEach(t, set.Rules...) }
	if set.OnlyIn != nil {
		write = func() { writeNarrowed(t, set.Rules, set.OnlyIn) }
	}
	if tests := testsOf(set.When); len(tests) > 0 {
		t.block("if and "+strings.Join(tests, " "), write)
	} else {
		write()
	}
}

func writeNarrowed(t *template, rules []rbac.Rule, list *rbac.NamespaceList) {
	patterns := strconv.Quote("[" + regexp.QuoteMeta(rbac.PatternCharacters) + "]")
	tests := append(testsOf(list.When), "$listed", `(not (regexMatch `+patterns+` (join " " $listed)))`)
	t.line("{{- $listed := " + dig(list.Key, "list") + " }}")
	t.block("if and "+strings.Join(tests, " "), func() {
		t.block("range $namespace := $listed", func() {
			for _, r := range rules {
				r.Namespace = listedPlaceholder
				writeEach(t, r)
			}
		})
		t.line("{{- else }}")
		writeEach(t, rules...)
	})
}

func writeEach(t *template, rules ...rbac.Rule) {
	for _, r := range rules {
		t.line("- " + inline(untyped(chartRule{r.Namespace, r.PolicyRule})))
	}
}

// testsOf returns the operands of an and.
func testsOf(when rbac.Condition) (tests []string) {
	for _, key := range when.Set {
		tests = append(tests, isSet(key))
	}
	for _, key := range when.Unset {
		tests = append(tests, "(not "+isSet(key)+")")
	}
	return tests
}

// isSet is rbac.Key.IsSet as a Helm expression.
func isSet(key rbac.Key) string {
	defaults := config.Default()
	// An empty selector is set, though Helm takes an empty map for false.
	if key.Field(&defaults).Kind() == reflect.Pointer {
		return `(kindIs "map" (` + dig(key, "nil") + "))"
	}
	return "(" + dig(key, strconv.FormatBool(key.IsSet(&defaults))) + ")"
}
