package webhook

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement"
	"github.com/farnode/farnode/provider/internal/translate"
)

var (
	// Only jobs have a managedBy field.
	jobs  = kinds.Resource{Group: "example.com", Version: "v1", Kind: "Job", Plural: "jobs"}
	tasks = kinds.Resource{Group: "example.com", Version: "v1", Kind: "Task", Plural: "tasks"}

	testMutator = mutator{node: "east", outageGrace: func() time.Duration { return time.Hour }, tolerations: translate.GuessedTolerations, definitions: []*kinds.Definition{
		{Plugin: "job", Resource: jobs, ManagedBy: must(kinds.ParsePath("spec.managedBy"))},
		{Plugin: "task", Resource: tasks},
	}}
)

func routing(plugins ...string) *placement.Policy {
	return placement.NewPolicy(&config.Config{NodeName: "east", Routes: []config.Route{{Plugins: plugins}}}, nil)
}

func TestOneFieldIsSetUnlessItHasAValue(t *testing.T) {
	for _, c := range []struct {
		resource     schema.GroupVersionResource
		object, want string
	}{
		{podResource, "spec: {nodeSelector: {disk: ssd}}", "spec: {nodeSelector: {disk: ssd, farnode.dev/cluster: east}}"},
		{podResource, "spec: {nodeSelector: {farnode.dev/cluster: west}}", "spec: {nodeSelector: {farnode.dev/cluster: west}}"},
		{jobs.GVR(), "{}", "spec: {managedBy: " + translate.ManagedBy + "}"},
		{jobs.GVR(), "spec: {managedBy: other}", "spec: {managedBy: other}"},
		{tasks.GVR(), "{}", "{}"},
	} {
		var got, want map[string]any
		check(t, yaml.Unmarshal([]byte(c.object), &got))
		check(t, yaml.Unmarshal([]byte(c.want), &want))
		check(t, testMutator.mutate("/", c.resource, got))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s %s:\n%s", c.resource.Resource, c.object, diff)
		}
	}
}

func TestThereAreHooksOnlyForPodsAndKindsWithAManager(t *testing.T) {
	for want, policy := range map[string]*placement.Policy{
		"[pods jobs]":           routing("task"),
		"[pods pods jobs jobs]": routing(config.Pods, "job"),
	} {
		var resources []string
		for _, h := range testMutator.hooks(policy) {
			resources = append(resources, h.resource.Resource)
		}
		if got := fmt.Sprint(resources); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
