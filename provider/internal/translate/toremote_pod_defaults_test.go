package translate

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/fault"
)

// givenDefaults is a host whose namespace has these annotations, and whose dry run gives this selector or this error.
type givenDefaults struct {
	annotations, selector map[string]string
	err                   error
}

func (d givenDefaults) Annotations(*corev1.Pod) (map[string]string, error)  { return d.annotations, nil }
func (d givenDefaults) NodeSelector(*corev1.Pod) (map[string]string, error) { return d.selector, d.err }

const fromOpenShift = "annotations: {openshift.io/scc: restricted-v2}"

func openShiftRules() Rules {
	r := eastRules()
	r.Defaults = givenDefaults{annotations: map[string]string{
		OpenShiftUsers: "1000880000/10000", OpenShiftGroups: "5000-5999,7000/10", OpenShiftLevel: "s0:c30,c5",
	}}
	return r
}

func TestACopyLacksWhatOpenShiftGaveItsNamespace(t *testing.T) {
	const asked = `securityContext: {runAsUser: 1000, runAsGroup: 2000, fsGroup: 5001, seLinuxOptions: {level: "s0:c1,c2"}},
  containers: [{name: main, securityContext: {runAsUser: 1000880001}}]`
	for name, c := range map[string]struct {
		admitted, submitted string
		vacancies           Vacancies
	}{
		"all filled in": {
			`securityContext: {fsGroup: 5000, supplementalGroups: [5000, 9], seLinuxOptions: {level: "s0:c30,c5"}},
  initContainers: [{name: init, securityContext: {runAsUser: 1000880000, seLinuxOptions: {type: container_t, level: "s0:c30,c5"}}}],
  containers: [{name: main, securityContext: {runAsUser: 1000880000, runAsNonRoot: true, capabilities: {drop: [ALL]}}}]`,
			`securityContext: {supplementalGroups: [9]}, initContainers: [{name: init, securityContext: {seLinuxOptions: {type: container_t}}}],
  containers: [{name: main, securityContext: {runAsNonRoot: true, capabilities: {drop: [ALL]}}}]`,
			Vacancies{Users: map[string]int64{"init": 1000880000, "main": 1000880000}, FSGroup: 5000, SupplementalGroup: 5000},
		},
		"for the whole pod": {
			"securityContext: {runAsUser: 1000880000}, " + onlyMain, "securityContext: {}, " + onlyMain,
			Vacancies{Users: map[string]int64{"main": 1000880000}},
		},
		"the image's user":    {onlyMain, onlyMain, Vacancies{}},
		"what the user chose": {asked, asked, Vacancies{}},
	} {
		copied := checkSameCopy(t, name, openShiftRules(), describedPod(t, fromOpenShift, c.admitted), describedPod(t, "", c.submitted))
		checkSame(t, name, copied.Vacancies, c.vacancies)
	}
}

func TestTheHostsIDsFillOnlyWhatTheRemoteLeavesOpen(t *testing.T) {
	vacancies := Vacancies{Users: map[string]int64{"main": 1000880000}, FSGroup: 5000, SupplementalGroup: 5000}
	const bare = "containers: [{name: main}, {name: of-an-overlay}]"
	const withUser = "containers: [{name: main, securityContext: {runAsUser: 1000880000}}, {name: of-an-overlay}]"
	for _, c := range []struct{ copied, admitted, want string }{
		{bare, bare, "securityContext: {fsGroup: 5000, supplementalGroups: [5000]}, " + withUser},
		{bare, "securityContext: {fsGroup: 7, supplementalGroups: [7]}, containers: [{name: main, securityContext: {runAsUser: 7}}]", bare},
		{bare, "securityContext: {fsGroup: 7, supplementalGroups: [7], runAsUser: 7}, " + bare, bare},
		{
			"securityContext: {supplementalGroups: [9]}, " + bare, "securityContext: {fsGroup: 7, supplementalGroups: [9]}, " + bare,
			"securityContext: {supplementalGroups: [9, 5000]}, " + withUser,
		},
	} {
		checkSame(t, c.admitted, vacancies.Fill(describedPod(t, "", c.copied), describedPod(t, "", c.admitted)), describedPod(t, "", c.want))
	}
}

func TestOnlyAPodThatAsksForAnyUserGetsTheStandIn(t *testing.T) {
	const spec = "containers: [{name: main}, {name: own, securityContext: {runAsUser: 7}}]"
	for metadata, want := range map[string]map[string]int64{`annotations: {farnode.dev/any-user: "true"}`: {"main": 65532}, "": nil} {
		checkSame(t, metadata, must(eastRules().Pod(describedPod(t, metadata, spec))).Vacancies, Vacancies{Users: want})
	}
}

func TestADebugContainerHasTheHostsUserUnlessTheRemotePicksOne(t *testing.T) {
	host := describedPod(t, fromOpenShift, "ephemeralContainers: [{name: debug, securityContext: {runAsUser: 1000880000}}]")
	for remote, want := range map[string]string{"": `"securityContext":{"runAsUser":1000880000}`, fromOpenShift: `"securityContext":{}`} {
		change := must(openShiftRules().EphemeralContainer(host, describedPod(t, remote, ""), host.Spec.EphemeralContainers[0]))
		if patch := string(change.Object.Data); !strings.Contains(patch, want) {
			t.Errorf("%s: got %s, want %s", remote, patch, want)
		}
	}
}

func TestTheHostsDefaultNodeSelectorStaysThere(t *testing.T) {
	type entries = map[string]string
	worker, own, whole := entries{"worker": ""}, entries{"gpu": "a100"}, entries{"gpu": "a100", "worker": ""}
	for name, c := range map[string]struct {
		metadata string
		host     givenDefaults
		want     entries
		note     string
	}{
		"a project's":      {fromOpenShift, givenDefaults{annotations: entries{openShiftSelector: "worker=,gpu=t4"}}, own, "worker= stays"},
		"the cluster's":    {fromOpenShift, givenDefaults{selector: worker}, own, "worker= stays"},
		"a project's none": {fromOpenShift, givenDefaults{annotations: entries{openShiftSelector: ""}, selector: worker}, whole, ""},
		"no dry run":       {fromOpenShift, givenDefaults{err: fault.Refuse("a quota")}, whole, "cannot tell"},
		"PodNodeSelector":  {"", givenDefaults{annotations: entries{pluginSelector: "worker="}}, own, "worker= stays"},
		"for the remote":   {"", givenDefaults{annotations: entries{pluginSelector: "worker=,farnode.dev/cluster=east"}}, whole, ""},
		"another host":     {"", givenDefaults{selector: worker}, whole, ""},
	} {
		r := eastRules()
		r.Defaults = c.host
		copied := must(r.Pod(describedPod(t, c.metadata, `nodeSelector: {farnode.dev/cluster: east, gpu: a100, worker: ""}, `+onlyMain)))
		checkSame(t, name, copied.Object.Spec.NodeSelector, c.want)
		checkNotes(t, name, copied.Notes, c.note)
	}

	r, down := eastRules(), errors.New("down")
	r.Defaults = givenDefaults{err: down}
	if _, err := r.Pod(describedPod(t, fromOpenShift, "nodeSelector: {gpu: a100}, "+onlyMain)); !errors.Is(err, down) {
		t.Errorf("a host that does not answer gives %v", err)
	}
}
