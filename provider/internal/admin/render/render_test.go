package render

import (
	"cmp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestRenderingPrintsACopyOrSaysWhyNot(t *testing.T) {
	podFor := func(node string) string {
		return `{apiVersion: v1, kind: Pod, metadata: {name: a},
  spec: {nodeSelector: {farnode.dev/cluster: ` + node + `}, containers: [{name: main, image: b}]}}`
	}
	policy := func(label string) string {
		return `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a},
  spec: {podSelector: {matchLabels: {"` + label + `": b}}}}`
	}
	budget := func(spec string) string {
		return `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {` + spec + `}}`
	}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
	for name, c := range map[string]struct {
		file           string
		host           config.Host
		diff           bool
		out, note, err string
	}{
		"a pod":                 {file: podFor("east"), out: "namespace: ml"},
		"a diff":                {file: podFor("east"), diff: true, out: "+++ after translation"},
		"for another node":      {file: podFor("west"), out: "namespace: ml", note: `does not select node "east"`},
		"a NetworkPolicy":       {file: policy("app"), out: "farnode.dev/host-namespace\n      operator: In", note: "is not shown"},
		"a policy with no twin": {file: policy("kueue.x-k8s.io/queue-name"), note: "stays on the host"},
		"a bad selector":        {file: policy("-"), err: "NetworkPolicy a: spec.podSelector"},
		"a budget":              {file: budget("selector: {}, minAvailable: 3"), out: "minAvailable: 3", note: "replicas on other nodes"},
		"a relative budget":     {file: budget("selector: {}, maxUnavailable: 3"), out: "minAvailable: 1", note: "only stands for"},
		"a budget of no pod":    {file: budget("minAvailable: 3"), note: "no selector"},
		"a bad budget":          {file: budget(`selector: {matchLabels: {"-": a}}`), err: "PodDisruptionBudget a: spec.selector"},
		"no workload":           {file: "{apiVersion: v1, kind: Secret}", note: "skipped", err: "found no pod"},
		"a refused namespace":   {file: podFor("east"), host: config.Host{Namespaces: config.Patterns{"other"}}, err: "a.yaml: line 1: Pod a"},
		"unknown labels":        {file: podFor("east"), host: config.Host{NamespaceSelector: selector}, out: "namespace: ml", note: "may be refused"},
	} {
		settings := config.Default()
		settings.NodeName = "east"
		settings.Remote.Namespace = "ml"
		settings.Host = c.host
		var out, notes strings.Builder
		r := Renderer{Config: &settings, Namespace: "team", Diff: c.diff, Out: &out, Notes: &notes}
		var failure string
		if err := cmp.Or(r.File(t.Context(), "a.yaml", []byte(c.file)), r.Finish()); err != nil {
			failure = err.Error()
		}
		for _, text := range []struct{ got, want string }{{out.String(), c.out}, {notes.String(), c.note}, {failure, c.err}} {
			if !strings.Contains(text.got, text.want) || (text.got == "") != (text.want == "") {
				t.Errorf("%s: got %q, want %q", name, text.got, text.want)
			}
		}
	}
}

func TestRenderingShowsWhatStaysOnAnOpenShiftHost(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: a, annotations: {openshift.io/scc: restricted-v2}},
  spec: {nodeSelector: {farnode.dev/cluster: east, pool: theirs}, schedulerName: volcano,
    securityContext: {fsGroup: 1000880000, seLinuxOptions: {level: "s0:c30,c5"}},
    containers: [{name: main, image: b, securityContext: {runAsUser: 1000880000}}]}}`
	const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: team, annotations: {openshift.io/node-selector: pool=theirs,
  openshift.io/sa.scc.uid-range: 1000880000/10000, openshift.io/sa.scc.mcs: "s0:c30,c5"}}}`
	for file, knowsNamespace := range map[string]bool{pod: false, "---\n" + namespace + "\n---\n" + pod: true} {
		settings := config.Default()
		settings.NodeName = "east"
		var out, notes strings.Builder
		r := Renderer{Config: &settings, Namespace: "team", Out: &out, Notes: &notes}
		if err := r.File(t.Context(), "a.yaml", []byte(file)); err != nil {
			t.Fatal(err)
		}
		for text, want := range map[string]bool{
			"c30": false, "volcano": false, "runAsUser: 1000880000": true, "fsGroup: 1000880000": true, "theirs": !knowsNamespace,
		} {
			if strings.Contains(out.String(), text) != want {
				t.Errorf("whether the copy has %q should be %t:\n%s", text, want, &out)
			}
		}
		for text, want := range map[string]bool{"mappings.schedulers": true, "picks its own": true, "is a guess": !knowsNamespace} {
			if strings.Contains(notes.String(), text) != want {
				t.Errorf("whether the notes have %q should be %t:\n%s", text, want, &notes)
			}
		}
	}
}

func TestRenderingShowsTheAliasesThatItCanKnow(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: a},
  spec: {nodeSelector: {farnode.dev/cluster: east}, containers: [{name: main, image: b, args: ["minio.flyte.svc:9000"]}]}}`
	minio := config.HostService{Namespace: "flyte", Name: "minio"}
	for name, c := range map[string]struct {
		listed      []config.HostService
		aliases     int
		note, never string
	}{
		"a name, twice":     {[]config.HostService{minio, minio}, 1, "are examples", "it names the Service"},
		"a pattern":         {[]config.HostService{{Namespace: "flyte", Name: "mini*"}}, 0, "matches flyte/mini*", "it names the Service"},
		"another namespace": {[]config.HostService{{Namespace: "flyte", Name: "minio", For: []string{"b"}}}, 0, "it names the Service", "alias"},
	} {
		settings := config.Default()
		settings.NodeName = "east"
		settings.Network.HostServices = c.listed
		var out, notes strings.Builder
		r := Renderer{Config: &settings, Namespace: "team", Out: &out, Notes: &notes}
		if err := r.File(t.Context(), "a.yaml", []byte(pod)); err != nil {
			t.Fatal(err)
		}
		if got := strings.Count(out.String(), "- minio.flyte.svc.cluster.local\n    ip: 192.0.2."); got != c.aliases {
			t.Errorf("%s: got %d aliases, want %d:\n%s", name, got, c.aliases, &out)
		}
		if !strings.Contains(notes.String(), c.note) || strings.Contains(notes.String(), c.never) {
			t.Errorf("%s: got the notes %q, want %q and not %q", name, &notes, c.note, c.never)
		}
	}
}

func TestAJobsDemandIsNoted(t *testing.T) {
	definitions, err := kinds.Builtin()
	if err != nil {
		t.Fatal(err)
	}
	settings := config.Default()
	settings.NodeName = "east"
	var out, notes strings.Builder
	r := Renderer{Config: &settings, Definitions: definitions, Namespace: "team", Out: &out, Notes: &notes}
	err = r.File(t.Context(), "job.yaml", []byte(`{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: a}, spec: {pytorchReplicaSpecs:
  {Worker: {replicas: 3, template: {spec: {containers: [{name: pytorch, image: b, resources: {limits: {cpu: 500m, nvidia.com/gpu: 2}}}]}}}}}}`))
	if want := "PyTorchJob a: it needs room for cpu=1500m, nvidia.com/gpu=6, pods=3\n"; err != nil || !strings.Contains(notes.String(), want) {
		t.Errorf("got %v and the notes %q, want %q", err, &notes, want)
	}
}
