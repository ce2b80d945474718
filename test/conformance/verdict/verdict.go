// Package verdict judges a run of Kubernetes' end-to-end suite through farnode. It talks to no cluster.
package verdict

import (
	"fmt"
	"slices"
	"strings"
)

// The states in ginkgo's report that a verdict tells apart. Any other, such as "interrupted", is never as expected.
const (
	Passed   = "passed"
	Failed   = "failed"
	TimedOut = "timedout"
	Skipped  = "skipped"
)

// A Spec is how one of the suite's tests ended.
type Spec struct {
	Name, State string
	// Failure is the suite's message.
	Failure string
	// Pods are those that the host had in the spec's namespaces.
	Pods []Pod
}

// A Pod is what was seen of one host pod, by its UID.
type Pod struct {
	Name string
	// Started says that the host showed it as running or run, and Copied that the remote had a copy of it.
	Started, Copied bool
}

// An Expected is a group of specs that fail for one reason.
type Expected struct {
	Reason  string   `json:"reason"`
	Configs []string `json:"configs"`
	// Specs are each a part of one spec's name.
	Specs []string `json:"specs"`
}

// Reasons returns why each spec that is to fail under a config does, by the spec's full name.
func Reasons(list []Expected, config string, names []string) (map[string]string, error) {
	reasons := map[string]string{}
	for _, group := range list {
		if group.Reason == "" {
			return nil, fmt.Errorf("the expected failures %q have no reason", group.Specs)
		}
		for _, part := range group.Specs {
			matches := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.Contains(name, part) })
			if len(matches) != 1 {
				return nil, fmt.Errorf("the expected failure %q must name one spec, but names %q", part, matches)
			}
			if slices.Contains(group.Configs, config) {
				reasons[matches[0]] = group.Reason
			}
		}
	}
	return reasons, nil
}

// A Verdict sorts the specs of a run.
type Verdict struct {
	// The specs that passed: with a pod that had a copy, with pods of which none had one, and with no pod.
	WithCopies, WithoutCopies, WithoutPods []string
	// AsExpected are those that failed and were to.
	AsExpected []string
	// Problems fail the run.
	Problems []string
}

// Passed counts the specs that did.
func (v Verdict) Passed() int { return len(v.WithCopies) + len(v.WithoutCopies) + len(v.WithoutPods) }

// Judge compares the specs with the reasons for which some are to fail.
func Judge(specs []Spec, reasons map[string]string) (v Verdict) {
	for _, s := range specs {
		reason, isToFail := reasons[s.Name]
		uncopied := slices.IndexFunc(s.Pods, func(p Pod) bool { return p.Started && !p.Copied })
		switch {
		case isToFail && (s.State == Failed || s.State == TimedOut):
			v.AsExpected = append(v.AsExpected, s.Name)
		case s.State != Passed:
			v.Problems = append(v.Problems, fmt.Sprintf("%s: %s: %s", s.State, s.Name, s.Failure))
		case isToFail:
			v.Problems = append(v.Problems, fmt.Sprintf("passed, so take it off the expected failures: %s: %s", s.Name, reason))
		case uncopied >= 0:
			v.Problems = append(v.Problems, fmt.Sprintf("passed, but its pod %s started with no copy: %s", s.Pods[uncopied].Name, s.Name))
		case len(s.Pods) == 0:
			v.WithoutPods = append(v.WithoutPods, s.Name)
		case slices.ContainsFunc(s.Pods, func(p Pod) bool { return p.Copied }):
			v.WithCopies = append(v.WithCopies, s.Name)
		default:
			v.WithoutCopies = append(v.WithoutCopies, s.Name)
		}
	}
	return v
}
