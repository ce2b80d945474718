package translate

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// rulesListing lists accounts of the namespace team.
func rulesListing(accounts ...string) Rules {
	r := eastRules()
	r.HostAPI = HostAPI{Address: "10.96.0.9", Domain: "corp.example", CA: "the proxy's CA"}
	for _, account := range accounts {
		r.Config.Network.HostAPI = append(r.Config.Network.HostAPI, config.HostAccount{Namespace: "team", ServiceAccount: account})
	}
	return r
}

// apiView is what a container has for its in-cluster config, as a kubelet would work it out.
type apiView struct {
	// Server is the address that its variables lead to, with the port. It is empty where they are left to the remote's kubelet.
	Server string
	Files  map[string]string
}

var (
	ledToHost = apiView{"10.96.0.9:443", map[string]string{"token": "for the remote's API", "ca.crt": "the proxy's CA", "namespace": "team"}}
	noFiles   = apiView{Server: ledToHost.Server}
)

func readField(annotations map[string]string, ref *corev1.ObjectFieldSelector) string {
	if found := entryPath.FindStringSubmatch(ref.FieldPath); found != nil {
		return annotations[found[2]]
	}
	return "the remote's " + ref.FieldPath
}

func envOf(annotations map[string]string, c corev1.Container) map[string]string {
	env := map[string]string{}
	for _, e := range c.Env {
		if env[e.Name] = e.Value; e.ValueFrom != nil {
			env[e.Name] = readField(annotations, e.ValueFrom.FieldRef)
		}
	}
	return env
}

func apiViewOf(annotations map[string]string, spec *corev1.PodSpec, c corev1.Container) (view apiView) {
	env := envOf(annotations, c)
	for _, alias := range spec.HostAliases {
		if slices.Contains(alias.Hostnames, env["KUBERNETES_SERVICE_HOST"]) {
			view.Server = alias.IP + ":" + env["KUBERNETES_SERVICE_PORT"]
		}
	}
	for _, mount := range c.VolumeMounts {
		at := slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if at < 0 {
			view.Files = map[string]string{mount.Name: "no such volume"}
		} else if mount.MountPath == accountPath {
			view.Files = filesIn(annotations, spec.Volumes[at].Projected)
		}
	}
	return view
}

func filesIn(annotations map[string]string, volume *corev1.ProjectedVolumeSource) map[string]string {
	files := map[string]string{}
	if volume == nil {
		return files
	}
	for _, source := range volume.Sources {
		switch {
		case source.ConfigMap != nil:
			files["ca.crt"] = "the remote's " + source.ConfigMap.Name
		case source.DownwardAPI != nil:
			for _, item := range source.DownwardAPI.Items {
				files[item.Path] = readField(annotations, item.FieldRef)
			}
		case source.ServiceAccountToken.Audience == "":
			files[source.ServiceAccountToken.Path] = "for the remote's API"
		default:
			files[source.ServiceAccountToken.Path] = "for " + source.ServiceAccountToken.Audience
		}
	}
	return files
}

func apiViews(annotations map[string]string, spec *corev1.PodSpec) (views []apiView) {
	eachContainer(spec, func(c *corev1.Container) { views = append(views, apiViewOf(annotations, spec, *c)) })
	return views
}

const admittedMount = "volumeMounts: [{name: kube-api-access-x, mountPath: " + accountPath + "}]"

func tokenVolume(audience string) string {
	return `volumes: [{name: kube-api-access-x, projected: {sources: [{serviceAccountToken: {path: token, audience: "` + audience + `"}},
  {configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}},
  {downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}}]}}]`
}

func TestAListedAccountsContainersFindTheHostsAPIWithTheTokenThatTheHostWouldGiveThem(t *testing.T) {
	const main = "containers: [{name: main, " + admittedMount + "}], "
	for name, c := range map[string]struct {
		spec string
		want []apiView
	}{
		"every container": {
			"serviceAccountName: workflow, " + main + tokenVolume("") +
				", initContainers: [{name: init, " + admittedMount + "}, {name: sidecar, restartPolicy: Always, " + admittedMount + "}]",
			[]apiView{ledToHost, ledToHost, ledToHost}},
		"no account is default":     {main + tokenVolume(""), []apiView{ledToHost}},
		"the deprecated field":      {"serviceAccount: workflow, " + main + tokenVolume(""), []apiView{ledToHost}},
		"the pod declines a token":  {"automountServiceAccountToken: false, containers: [{name: main}]", []apiView{noFiles}},
		"its account declines it":   {"containers: [{name: main}]", []apiView{noFiles}},
		"a token volume of its own": {"automountServiceAccountToken: false, " + main + tokenVolume(""), []apiView{ledToHost}},
		"a token for something else": {
			"automountServiceAccountToken: false, " + main + tokenVolume("vault"),
			[]apiView{{ledToHost.Server, map[string]string{"token": "for vault", "ca.crt": "the remote's kube-root-ca.crt", "namespace": "team"}}}},
		"a container hides the token": {
			"initContainers: [{name: init, volumeMounts: [{name: none, mountPath: " + accountPath + "}]}], " + main +
				strings.Replace(tokenVolume(""), "[", "[{name: none, emptyDir: {}}, ", 1),
			[]apiView{{ledToHost.Server, map[string]string{}}, ledToHost}},
		"a server of its own choice": {
			"containers: [{name: main, env: [{name: KUBERNETES_SERVICE_HOST, value: elsewhere}]}]", []apiView{{}}},
	} {
		host := podWith(t, "{"+c.spec+"}")
		host.CreationTimestamp = metav1.Now()
		r := rulesListing("workflow", "default")
		copied := must(r.Pod(host))
		checkSame(t, name, apiViews(copied.Object.Annotations, &copied.Object.Spec), c.want)
		checkSame(t, name+": waits for the way, and holds the stand-in", copied.UsesHostAPI && HasHostAlias(copied.Object, r.HostAPI.standIn()), true)
		checkSame(t, name+": needs", copied.Needs, nil)
	}
}

func TestAListedAccountsPodReadsTheHostsIdentityUnderASpareNameToo(t *testing.T) {
	host := podWith(t, `{serviceAccountName: workflow, containers: [{name: main, env: [
  {name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}},
  {name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}, {name: ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}]}]}`)
	copied := UnderSpareName(must(rulesListing("workflow").Pod(host)).Object, marks.SourceOf(host))
	const url = "tcp://kubernetes.default.svc:443"
	checkSame(t, "variables", envOf(copied.Annotations, copied.Spec.Containers[0]), map[string]string{
		"NAME": "p", "UID": "u", "NS": "team", "ACCOUNT": "workflow",
		"KUBERNETES_SERVICE_HOST": "kubernetes.default.svc", "KUBERNETES_SERVICE_PORT": "443", "KUBERNETES_SERVICE_PORT_HTTPS": "443",
		"KUBERNETES_PORT": url, "KUBERNETES_PORT_443_TCP": url, "KUBERNETES_PORT_443_TCP_PROTO": "tcp",
		"KUBERNETES_PORT_443_TCP_PORT": "443", "KUBERNETES_PORT_443_TCP_ADDR": "kubernetes.default.svc",
	})
}

func TestTheProxyGetsTheAPIServersNamesEvenIfThatIsAListedService(t *testing.T) {
	r := rulesListing("default")
	r.HostAliases = []HostAlias{{Service: APIServerService, Address: "10.96.0.1", Domain: "corp.example"}}
	checkSame(t, "aliases", must(r.Pod(podWith(t, "{}"))).Object.Spec.HostAliases, []corev1.HostAlias{
		{IP: "10.96.0.9", Hostnames: []string{"kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.corp.example"}}})
}

func TestAnUnlistedAccountsCopyIsWhatItIsWithNoAccountListed(t *testing.T) {
	host := podWith(t, "{serviceAccountName: other, containers: [{name: main, "+admittedMount+"}], "+tokenVolume("")+"}")
	host.Annotations = map[string]string{marks.HostAccountAnnotation: "workflow"}
	r := rulesListing("workflow", "default")
	r.Config.Network.HostAPI = append(r.Config.Network.HostAPI, config.HostAccount{Namespace: "elsewhere", ServiceAccount: "other"})
	copied := must(r.Pod(host))
	checkSame(t, "the copy", string(must(json.Marshal(copied.Object))), string(must(json.Marshal(must(eastRules().Pod(host)).Object))))
	checkSame(t, "waits for the way", copied.UsesHostAPI, false)
}

func TestAContainerThatAnOverlayAddsFindsTheHostsAPI(t *testing.T) {
	r := rulesListing("workflow")
	r.Adapt = func(_ *kinds.Definition, _, copied map[string]any) (map[string]any, error) {
		return copied, unstructured.SetNestedSlice(copied, []any{map[string]any{"name": "other"}}, "spec", "containers")
	}
	copied := must(r.Pod(podWith(t, "{serviceAccountName: workflow, containers: [{name: main}]}"))).Object
	checkSame(t, "its config", apiViews(copied.Annotations, &copied.Spec), []apiView{ledToHost})
}

func TestListingAnAccountRefusesANewPodOnItsNodesNetworkAndChangesNoneThatRuns(t *testing.T) {
	host, before, after := podWith(t, "{hostNetwork: true, containers: [{name: main}]}"), eastRules(), rulesListing("default")
	before.Config.Allow.HostNamespaces, after.Config.Allow.HostNamespaces = true, true
	after.Adapt = func(_ *kinds.Definition, _, copied map[string]any) (map[string]any, error) { return copied, nil }
	_, err := after.Pod(host)
	checkRefusal(t, "a new pod", err, "no address of its own")

	copied := must(before.Pod(host)).Object
	checkSame(t, "current", after.PodIsCurrent(host, copied), true)
	checkSame(t, "told of what it misses", after.MissesHostAPI(nil, host, copied), true)
	host.Labels = map[string]string{"a": "b"}
	checkSame(t, "patches for a new label", len(must(after.podLabelsAndAnnotations(host, copied))), 1)

	host.Spec.HostNetwork = false
	checkSame(t, "one that has the way is told", after.MissesHostAPI(nil, host, must(after.Pod(host)).Object), false)
}

func TestAnEphemeralContainerFindsTheAPIThatItsPodWasMadeFor(t *testing.T) {
	host := podWith(t, "{containers: [{name: main, "+admittedMount+"}], "+tokenVolume("")+"}")
	listed, unlisted := rulesListing("default"), eastRules()
	for name, c := range map[string]struct {
		madeWith, today Rules
		fields          string
		want            apiView
	}{
		"with the token's mount": {listed, listed, admittedMount, ledToHost},
		"without it":             {listed, listed, "", noFiles},
		"no longer listed":       {listed, unlisted, admittedMount, ledToHost},
		"listed since":           {unlisted, listed, admittedMount, apiView{}},
	} {
		copied := must(c.madeWith.Pod(host)).Object
		change := must(c.today.EphemeralContainer(host, copied, *fromYAML[corev1.EphemeralContainer](t, "{name: debug, "+c.fields+"}")))
		added := fromYAML[corev1.Pod](t, string(change.Object.Data)).Spec.EphemeralContainers[0]
		checkSame(t, name, apiViewOf(copied.Annotations, &copied.Spec, corev1.Container(added.EphemeralContainerCommon)), c.want)
	}
}
