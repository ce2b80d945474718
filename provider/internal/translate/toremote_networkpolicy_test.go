package translate

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
)

func policyWith(t *testing.T, spec string) *networkingv1.NetworkPolicy {
	t.Helper()
	return fromYAML[networkingv1.NetworkPolicy](t, "{metadata: {name: guard, namespace: team}, spec: {"+spec+"}}")
}

func labelsByName(name string) (labels.Set, bool) {
	return labels.Set{corev1.LabelMetadataName: name}, true
}

func TestATwinSaysInTheRemotesTermsWhatItCanAndNotesTheRest(t *testing.T) {
	const (
		teamsPods = "{podSelector: {matchLabels: {farnode.dev/owner: $ID}, " +
			"matchExpressions: [{key: farnode.dev/host-namespace, operator: In, values: [team]}]}}"
		kubeSystem = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}"
		toRelays   = "to: [{podSelector: {matchLabels: {farnode.dev/owner: $ID, farnode.dev/kind: relay}}}]"
	)
	store := fromYAML[corev1.Service](t,
		"{metadata: {name: store, namespace: team}, spec: {selector: {app: store}, ports: [{port: 80, targetPort: 9000}]}}")
	for name, c := range map[string]struct {
		host, want, note string
		settings         config.NetworkPolicies
		remote           string
		relayed          bool
	}{
		"its own namespace": {host: "ingress: [{from: [{podSelector: {}}], ports: [{port: http}]}]",
			want: "ingress: [{from: [" + teamsPods + "], ports: [{port: http}]}]"},
		"everybody":                {host: "ingress: [{}]", want: "ingress: [{}]"},
		"a namespace with no work": {host: "ingress: [{from: [{" + kubeSystem + "}]}]", note: "ingress[0].from[0] stands only for"},
		"a label that stays": {host: "ingress: [{from: [{podSelector: {matchExpressions: [{key: kueue.x-k8s.io/a, operator: DoesNotExist}]}}]}]",
			note: "kueue.x-k8s.io/a"},
		"public addresses":  {host: "egress: [{to: [{ipBlock: {cidr: 192.0.2.0/24}}]}]", want: "egress: [{to: [{ipBlock: {cidr: 192.0.2.0/24}}]}]"},
		"private addresses": {host: "egress: [{to: [{ipBlock: {cidr: 10.1.0.0/16}}]}]", note: "only private addresses"},
		"shared addresses": {host: "egress: [{to: [{ipBlock: {cidr: 10.1.0.0/16}}]}]", want: "egress: [{to: [{ipBlock: {cidr: 10.1.0.0/16}}]}]",
			settings: config.NetworkPolicies{SharedCIDRs: []string{"10.0.0.0/15"}}},
		"all but the host's own range": {host: "egress: [{to: [{ipBlock: {cidr: '::/0', except: ['fd00:1::/64']}}]}]",
			want: "egress: [{to: [{ipBlock: {cidr: '::/0', except: ['fd00:1::/64', 'fc00::/7']}}]}]", note: "loses its private addresses"},
		"DNS": {host: "egress: [{to: [{" + kubeSystem + "}], ports: [{port: 53, protocol: UDP}, {port: 443}]}]", note: "allows the remote's",
			want: `egress: [{ports: [{port: 53, protocol: UDP}], to: [{` + kubeSystem + `,
  podSelector: {matchExpressions: [{key: k8s-app, operator: In, values: [kube-dns, node-local-dns]}]}}]},
  {ports: [{port: 5353, protocol: UDP}], to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: openshift-dns}},
  podSelector: {matchExpressions: [{key: dns.operator.openshift.io/daemonset-dns, operator: In, values: [default]}]}}]}]`},
		"a host Service that it allows": {relayed: true, host: "egress: [{ports: [{port: 9000}]}]",
			want: "egress: [{ports: [{port: 9000, protocol: TCP}]}, {" + toRelays + ", ports: [{port: 20001, protocol: TCP}]}]"},
		"a range with the port of one that it does not": {relayed: true, host: "egress: [{ports: [{port: 20000, endPort: 30000}]}]",
			want: "egress: [{ports: [{port: 20000, protocol: TCP}, {port: 20002, endPort: 30000, protocol: TCP}]}]", note: "team/store:80"},
		"only that port": {relayed: true, host: "egress: [{ports: [{port: 20001}]}]", note: "team/store:80"},
		"an operator": {settings: config.NetworkPolicies{Operators: []config.Operator{{Namespace: "kube-system"}}},
			want: "ingress: [{from: [{" + kubeSystem + ", podSelector: {matchExpressions: [{key: farnode.dev/owner, operator: DoesNotExist}]}}]}]"},
		"what the remote's owner has closed": {remote: "policyTypes: [Egress]", host: "ingress: [{}], egress: [{}]", want: "ingress: [{}]",
			note: `own policy "guard" isolates these pods for Egress`},
		"an owner's policy for other pods": {remote: "podSelector: {matchLabels: {app: db}}", host: "ingress: [{}]", want: "ingress: [{}]"},
	} {
		rules := eastRules()
		rules.Config.NetworkPolicies = c.settings
		rules.Config.Network.HostServices = []config.HostService{{Namespace: "team", Name: "store"}}
		context := PolicyContext{Namespace: "borrowed", NamespaceLabels: labelsByName}
		if c.remote != "" {
			context.RemotePolicies = append(context.RemotePolicies, policyWith(t, c.remote))
		}
		if c.relayed {
			context.Routes = []RelayRoute{{RelayPort: 20001, Service: store, Port: HostServicePort{Number: 80}}}
		}
		twin := rules.NetworkPolicy(policyWith(t, c.host), context)
		want := policyWith(t, strings.ReplaceAll(c.want, "$ID", "'"+rules.Owner.ID()+"'")).Spec
		checkSame(t, name+", ingress", twin.Object.Spec.Ingress, want.Ingress)
		checkSame(t, name+", egress", twin.Object.Spec.Egress, want.Egress)
		if notes := strings.Join(twin.Notes, "; "); !strings.Contains(notes, c.note) || (notes == "") != (c.note == "") {
			t.Errorf("%s: got the notes %q, want %q", name, notes, c.note)
		}
	}
}

func checkPolicyFault(t *testing.T, what string, err error, want string) {
	t.Helper()
	f := fault.As(err)
	waitsSo := f != nil && !f.Terminal && strings.Contains(f.Message, want)
	if (err == nil) != (want == "") || (err != nil && !waitsSo) {
		t.Errorf("%s: got %v, want a wait with %q", what, err, want)
	}
}

func TestAPodWaitsIfATwinWouldTreatItsCopyDifferently(t *testing.T) {
	const queue = "kueue.x-k8s.io/queue-name"
	for name, c := range map[string]struct{ policy, host, copied, want string }{
		"the same labels":            {"podSelector: {matchLabels: {app: a}}", "app=a", "app=a", ""},
		"another label is added":     {"podSelector: {matchLabels: {app: a}}", "app=a", "app=a,cost=b", ""},
		"it escapes":                 {"podSelector: {matchLabels: {app: a}}", "app=a", "app=b", "different on the copy"},
		"it becomes selected":        {"podSelector: {matchLabels: {app: a}}", "", "app=a", "different on the copy"},
		"it becomes a peer":          {"ingress: [{from: [{podSelector: {matchLabels: {app: a}}}]}]", "", "app=a", "different on the copy"},
		"a label that stays":         {"podSelector: {matchLabels: {" + queue + ": a}}", queue + "=a", "", "stays on the host"},
		"that label with other pods": {"podSelector: {matchLabels: {" + queue + ": a}}", queue + "=b", "", ""},
	} {
		rules := eastRules()
		host := &metav1.ObjectMeta{Labels: must(labels.ConvertSelectorToLabelsMap(c.host))}
		copied := &metav1.ObjectMeta{Labels: labels.Merge(must(labels.ConvertSelectorToLabelsMap(c.copied)), rules.Owner.PodLabels("team"))}
		checkPolicyFault(t, name, rules.CheckPolicies([]*networkingv1.NetworkPolicy{policyWith(t, c.policy)}, nil, host, copied), c.want)
	}
}

const (
	bareTemplate = "{spec: {containers: [{name: main, image: a}]}}"
	bareRayJob   = "{rayClusterSpec: {headGroupSpec: {template: " + bareTemplate + "}, workerGroupSpecs: [{template: " + bareTemplate + "}]}}"
)

func TestAJobWaitsIfATwinWouldMissItsPodsOrShutItsOperatorOut(t *testing.T) {
	for name, c := range map[string]struct {
		policy, want       string
		operator, unmarked bool
	}{
		"all pods":                     {policy: "podSelector: {}", want: "networkPolicies.operators"},
		"a label of the operator's":    {policy: "podSelector: {matchLabels: {ray.io/cluster: a}}", want: "networkPolicies.operators"},
		"the operator is named":        {policy: "podSelector: {}", operator: true},
		"only the workers":             {policy: "podSelector: {matchLabels: {ray.io/node-type: worker}}"},
		"another application":          {policy: "podSelector: {matchLabels: {app.kubernetes.io/name: postgresql}}"},
		"only egress":                  {policy: "policyTypes: [Egress]"},
		"everybody is admitted":        {policy: "ingress: [{}]"},
		"a copy from an older release": {policy: "policyTypes: [Egress]", unmarked: true, want: "lack farnode's labels"},
	} {
		rules, d, job := eastRules(), builtinKind("ray"), payloadWith(t, bareRayJob)
		if c.operator {
			rules.Config.NetworkPolicies.Operators = []config.Operator{{Namespace: "ray-system"}}
		}
		copied := job
		if !c.unmarked {
			copied = must(rules.Resource(d, job, job)).Object
		}
		checkPolicyFault(t, name, rules.CheckPolicies([]*networkingv1.NetworkPolicy{policyWith(t, c.policy)}, d, job, copied), c.want)
	}
}

func TestOnlyAPolicyThatIsolatesTheHeadCutsARunningJobOffFromItsOperator(t *testing.T) {
	rules, d, job := eastRules(), builtinKind("ray"), payloadWith(t, bareRayJob)
	const ownNamespace = "ingress: [{from: [{podSelector: {}}]}]"
	for spec, want := range map[string]bool{
		ownNamespace: true, "ingress: [{}]": false, "policyTypes: [Egress]": false, "podSelector: {matchLabels: {app: db}}": false,
	} {
		if got := rules.CutsOffOperator(policyWith(t, spec), d, job); got != want {
			t.Errorf("%s: got %t", spec, got)
		}
	}
	rules.Config.NetworkPolicies.Operators = []config.Operator{{Namespace: "ray-system"}}
	if rules.CutsOffOperator(policyWith(t, ownNamespace), d, job) {
		t.Error("an operator that is named is cut off")
	}
}

func TestAPodWaitsIfAPolicyOfTheRemoteOpensWhatTheHostsCloses(t *testing.T) {
	const opens, dns = "the remote's own policy", "policyTypes: [Egress], egress: [{ports: [{port: 53}]}]"
	for name, c := range map[string]struct{ host, remote, want string }{
		"it allows everybody":     {"", "ingress: [{}]", opens},
		"by the pod's label":      {"", "podSelector: {matchLabels: {app: a}}, ingress: [{}]", opens},
		"the same selector":       {"ingress: [{from: [{podSelector: {}}]}]", "ingress: [{from: [{podSelector: {}}]}]", opens},
		"more ports":              {dns, "egress: [{}]", opens},
		"it only denies":          {"", "", ""},
		"it is for other pods":    {"", "podSelector: {matchLabels: {app: b}}, ingress: [{}]", ""},
		"the host's is":           {"podSelector: {matchLabels: {app: b}}", "ingress: [{}]", ""},
		"the other direction":     {"", dns, ""},
		"the host allows all":     {"ingress: [{}]", "ingress: [{from: [{podSelector: {}}]}]", ""},
		"the host allows as much": {dns, dns, ""},
	} {
		pod := &metav1.ObjectMeta{Labels: labels.Set{"app": "a"}}
		onHost, onRemote := []*networkingv1.NetworkPolicy{policyWith(t, c.host)}, []*networkingv1.NetworkPolicy{policyWith(t, c.remote)}
		checkPolicyFault(t, name, eastRules().CheckRemotePolicies(onHost, onRemote, nil, pod, pod), c.want)
	}
}

func TestOnlyTheEndOfASuspensionIsAResume(t *testing.T) {
	for _, c := range []struct {
		copied, edited string
		want           bool
	}{
		{"{suspend: true}", "{suspend: false}", true},
		{"{runPolicy: {suspend: true}}", "{}", true},
		{"{suspend: false}", "{suspend: true}", false},
		{"{suspend: true}", "{suspend: true, replicas: 2}", false},
		{"{replicas: 1}", "{replicas: 2}", false},
	} {
		if got := Resumes(payloadWith(t, c.copied), payloadWith(t, c.edited)); got != c.want {
			t.Errorf("from %s to %s: got %t", c.copied, c.edited, got)
		}
	}
}

func TestATwinSelectsEveryPodOfEachKind(t *testing.T) {
	bare := &kinds.Definition{Pods: []kinds.Pod{
		{Spec: must(kinds.ParsePath("spec.spec")), Labels: []kinds.Path{must(kinds.ParsePath("spec.podLabels"))}},
	}}
	for _, c := range []struct {
		d    *kinds.Definition
		spec string
	}{
		{builtinKind("ray"), bareRayJob},
		{builtinKind("pytorch"), "{pytorchReplicaSpecs: {Master: {template: {metadata: null, spec: {containers: []}}}}}"},
		{builtinKind("jobset"), "{replicatedJobs: [{template: {spec: {template: " + bareTemplate + "}}}]}"},
		{builtinKind("spark"), "{driver: {}, executor: {}}"},
		{builtinKind("dask"), "{job: " + bareTemplate + "}"},
		{bare, bareTemplate},
	} {
		rules, job := eastRules(), payloadWith(t, c.spec)
		twin := rules.NetworkPolicy(policyWith(t, ""), PolicyContext{}).Object
		copied := must(rules.Resource(c.d, job, job)).Object
		all := podLabelsOf(c.d, job, copied)
		if len(all) == 0 {
			t.Errorf("%s has no pods", c.spec)
		}
		for _, pods := range all {
			if !Selects(&twin.Spec.PodSelector, pods.copied) {
				t.Errorf("%s: the twin misses the pods with the labels %s", c.spec, pods.copied)
			}
		}
	}
}
