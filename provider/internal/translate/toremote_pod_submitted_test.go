package translate

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
)

// describedPod takes the fields of a pod's metadata and of its spec, without their braces.
func describedPod(t *testing.T, metadata, spec string) *corev1.Pod {
	t.Helper()
	return fromYAML[corev1.Pod](t, fmt.Sprintf("{metadata: {name: p, namespace: team, uid: u, %s}, spec: {%s}}", metadata, spec))
}

// checkSameCopy wants two host pods to give the same copy, but for what it says was sent.
func checkSameCopy(t *testing.T, what string, r Rules, admitted, submitted *corev1.Pod) Copy[*corev1.Pod] {
	t.Helper()
	before := admitted.DeepCopy()
	got, err := r.Pod(admitted)
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	checkSame(t, what+": the host pod", admitted, before)
	checkSame(t, what+": is current", r.PodIsCurrent(admitted, got.Object), true)
	want := must(r.Pod(submitted))
	delete(got.Object.Annotations, marks.SentAnnotation)
	delete(want.Object.Annotations, marks.SentAnnotation)
	checkSame(t, what, got.Object, want.Object)
	checkSame(t, what+": needs", got.Needs, want.Needs)
	return got
}

func checkNotes(t *testing.T, what string, notes []string, want string) {
	t.Helper()
	if got := strings.Join(notes, "; "); !strings.Contains(got, want) || (got == "") != (want == "") {
		t.Errorf("%s: got the notes %q, want %q", what, got, want)
	}
}

const (
	istioAdded = `sidecar.istio.io/status: '{"initContainers":["istio-init","istio-proxy"],"containers":null,"volumes":["istiod-ca-cert"]}'`
	istioPod   = `volumes: [{name: own, emptyDir: {}}, {name: istiod-ca-cert, configMap: {name: istio-ca-root-cert}}],
  initContainers: [{name: istio-init, securityContext: {capabilities: {add: [NET_ADMIN]}}},
    {name: istio-proxy, restartPolicy: Always, volumeMounts: [{name: istiod-ca-cert, mountPath: /ca}], env: [
      {name: ISTIO_PROMETHEUS_ANNOTATIONS, value: '{"scrape":"true","path":"","port":"9090"}'},
      {name: ISTIO_KUBE_APP_PROBERS, value: '{"/app-health/main/readyz":{"httpGet":{"path":"/ok","port":443,"scheme":"HTTPS"},"timeoutSeconds":2},
        "/app-health/main/livez":{"tcpSocket":{"port":80}},"/app-health/main/startupz":{"grpc":{"port":81}},
        "/app-lifecycle/main/prestopz":{"httpGet":{"path":"/stop","port":80}}}'}]}, {name: own}],
  containers: [{name: main, readinessProbe: {timeoutSeconds: 2, httpGet: {path: /app-health/main/readyz, port: 15020}},
    livenessProbe: {httpGet: {path: /app-health/main/livez, port: 15020}},
    startupProbe: {httpGet: {path: /app-health/main/startupz, port: 15020}},
    lifecycle: {preStop: {httpGet: {path: /app-lifecycle/main/prestopz, port: 15020}}}}]`
	linkerdAdded = "linkerd.io/proxy-version: edge"
	onlyMain     = "containers: [{name: main}]"
	aksProxy     = `containers: [{name: main, env: [{name: A, value: a}, {name: HTTP_PROXY, value: p}, {name: https_proxy, value: p},
  {name: no_proxy, value: "localhost,konnectivity,168.63.129.16"}]}]`
)

func TestWhatTheHostAddedForItsOwnNodesIsUndone(t *testing.T) {
	type pod struct{ metadata, spec string }
	for name, c := range map[string]struct {
		admitted, submitted pod
		note                string
	}{
		"Istio": {
			pod{`labels: {app: a, security.istio.io/tlsMode: istio}, annotations: {` + istioAdded + `, istio.io/rev: default,
  k8s.v1.cni.cncf.io/networks: default/istio-cni, container.apparmor.security.beta.kubernetes.io/istio-init: unconfined,
  prometheus.io/scrape: "true", prometheus.io/path: /stats/prometheus, prometheus.io/port: "15020"}`, istioPod},
			pod{`labels: {app: a}, annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}`,
				`volumes: [{name: own, emptyDir: {}}], initContainers: [{name: own}], containers: [{name: main,
  readinessProbe: {timeoutSeconds: 2, httpGet: {path: /ok, port: 443, scheme: HTTPS}}, livenessProbe: {tcpSocket: {port: 80}},
  startupProbe: {grpc: {port: 81}}, lifecycle: {preStop: {httpGet: {path: /stop, port: 80}}}}]`},
			"without the sidecar of the host's Istio",
		},
		"Linkerd": {
			pod{"labels: {linkerd.io/control-plane-ns: linkerd}, annotations: {linkerd.io/inject: enabled, " + linkerdAdded + "}",
				`initContainers: [{name: linkerd-init, securityContext: {capabilities: {add: [NET_RAW]}}}],
  containers: [{name: linkerd-proxy}, {name: main}], volumes: [{name: linkerd-identity-token, emptyDir: {}}]`},
			pod{"annotations: {linkerd.io/inject: enabled}", onlyMain},
			"without the sidecar of the host's Linkerd",
		},
		"AKS's proxy": {pod{"", aksProxy}, pod{"", "containers: [{name: main, env: [{name: A, value: a}]}]"}, "HTTP proxy"},
		"EKS": {
			pod{"labels: {eks.amazonaws.com/pod-identity: enabled}",
				"containers: [{name: main, resources: {limits: {vpc.amazonaws.com/PrivateIPv4Address: 1}}}]"},
			pod{"", onlyMain}, "",
		},
		"GKE's scheduler":   {pod{"", "schedulerName: gke.io/optimize-utilization-scheduler, " + onlyMain}, pod{"", onlyMain}, ""},
		"another scheduler": {pod{"", "schedulerName: second, " + onlyMain}, pod{"", onlyMain}, `"second" is not in mappings.schedulers`},
	} {
		copied := checkSameCopy(t, name, eastRules(),
			describedPod(t, c.admitted.metadata, c.admitted.spec), describedPod(t, c.submitted.metadata, c.submitted.spec))
		checkNotes(t, name, copied.Notes, c.note)
	}
}

func TestTheUsersOwnProxyArrives(t *testing.T) {
	for metadata, spec := range map[string]string{
		`annotations: {kubernetes.azure.com/no-http-proxy-vars: "true"}`: aksProxy,
		"": strings.Replace(aksProxy, "konnectivity,", "", 1),
	} {
		checkSame(t, spec, len(must(eastRules().Pod(describedPod(t, metadata, spec))).Object.Spec.Containers[0].Env), 4)
	}
}

func TestWhatCannotBeUndoneIsRefusedWithTheRemedy(t *testing.T) {
	const (
		istio, linkerd = "annotations: {" + istioAdded + "}", "annotations: {" + linkerdAdded + "}"
		outOfIstio     = `; give the pod the label sidecar.istio.io/inject: "false"`
		outOfLinkerd   = "; give the pod the annotation linkerd.io/inject: disabled"
	)
	for _, c := range []struct{ metadata, spec, want string }{
		{istio + `, labels: {sidecar.istio.io/inject: "true"}`, istioPod, "asks for it with sidecar.istio.io/inject" + outOfIstio},
		{"annotations: {inject.istio.io/templates: gateway, " + istioAdded + "}", istioPod, "of its own for it" + outOfIstio},
		{"annotations: {sidecar.istio.io/status: injected}", istioPod, "does not say what was added" + outOfIstio},
		{istio, strings.Replace(istioPod, `"/app-health/main/livez"`, `"other"`, 1), "/app-health/main/livez was" + outOfIstio},
		{istio, `containers: [{name: main, args: ["until curl localhost:15021/healthz/ready; do :; done"]}]`, `"main" uses it` + outOfIstio},
		{istio, "containers: [{name: main, volumeMounts: [{name: istiod-ca-cert, mountPath: /ca}]}]", `"main" uses it` + outOfIstio},
		{linkerd, "containers: [{name: main, command: [/linkerd-await, --, job]}]", `"main" uses it` + outOfLinkerd},
		{linkerd, "containers: [{name: linkerd-proxy}]", "no other container" + outOfLinkerd},
		{"annotations: {config.linkerd.io/default-inbound-policy: deny, " + linkerdAdded + "}", onlyMain, "ports" + outOfLinkerd},
		{`annotations: {kuma.io/sidecar-injected: "true"}`, onlyMain, "kuma.io/sidecar-injection: disabled"},
		{"annotations: {consul.hashicorp.com/connect-inject-status: injected}", onlyMain, `connect-inject: "false"`},
		{`labels: {dapr.io/sidecar-injected: "true"}`, onlyMain, `dapr.io/enabled: "false"`},
		{"", "containers: [{name: main, resources: {limits: {vpc.amazonaws.com/pod-eni: 1}}}]", "leave the pod out of that policy"},
		{"annotations: {fargate.amazonaws.com/pod-sg: sg-1}", onlyMain, "leave the pod out of that policy"},
		{"annotations: {k8s.v1.cni.cncf.io/networks: rdma}", onlyMain, "add it to mappings.networks"},
		{"annotations: {v1.multus-cni.io/default-network: rdma}", onlyMain, "add it to mappings.networks"},
	} {
		_, err := eastRules().Pod(describedPod(t, c.metadata, c.spec))
		checkRefusal(t, c.metadata+c.spec, err, c.want)
	}
}

func TestAMeshedPodIsRefusedWhereTheHostWouldReachItsCopy(t *testing.T) {
	routed := eastRules()
	routed.Config.Remote.Routed = true
	for _, c := range []struct{ metadata, spec, want string }{
		{"annotations: {" + istioAdded + "}", istioPod, `policies; give the pod the label sidecar.istio.io/inject: "false"`},
		{"annotations: {" + linkerdAdded + "}", onlyMain, "policies; give the pod the annotation linkerd.io/inject: disabled"},
		{"annotations: {linkerd.io/inject: disabled}", onlyMain, ""},
	} {
		host := describedPod(t, c.metadata, c.spec)
		_, err := routed.Pod(host)
		checkRefusal(t, c.metadata, err, c.want)

		running := must(eastRules().Pod(host)).Object
		host.Annotations["round"] = "b"
		checkRefusal(t, "a change to a copy that runs", sendAnnotations(t, routed, host, running), "")
		checkSame(t, "what it changed", running.Annotations["round"], "b")
	}
}

// sendAnnotations plays the remote for each change's annotations, and returns the errors of the changes.
func sendAnnotations(t *testing.T, r Rules, host, copied *corev1.Pod) (failed error) {
	t.Helper()
	for _, change := range r.PodChanges() {
		patches, err := change(host, copied)
		failed = errors.Join(failed, err)
		for _, patch := range patches {
			for key, value := range fromYAML[podPatch](t, string(patch.Data)).Metadata.Annotations {
				setOrDeleteEntry(copied.Annotations, key, ptr.Deref(value, ""))
			}
		}
	}
	return failed
}

func TestARefusedEditOfTheNetworksLeavesThoseOfTheCopy(t *testing.T) {
	r, host := eastRules(), describedPod(t, "annotations: {k8s.v1.cni.cncf.io/networks: rdma}", onlyMain)
	r.Config.Mappings.Networks = config.Map{{Name: "rdma", Remote: new("ib")}, {Name: "san"}}
	copied := must(r.Pod(host)).Object
	for _, step := range []struct{ networks, refusal, want string }{
		{"other", `"other" is not mapped`, "ib"}, {"rdma", "", "ib"}, {"san", "", "san"}, {"", "", ""}, {"[other]", "not a JSON list", ""},
	} {
		setOrDeleteEntry(host.Annotations, multusNetworks, step.networks)
		host.Annotations["round"] = "to " + step.networks
		checkRefusal(t, step.networks, sendAnnotations(t, r, host, copied), step.refusal)
		checkSame(t, step.networks+": the copy's networks", copied.Annotations[multusNetworks], step.want)
		checkSame(t, step.networks+": the other edit", copied.Annotations["round"], host.Annotations["round"])
		checkSame(t, step.networks+": is current", r.PodIsCurrent(host, copied), step.refusal == "")
	}
}

func TestACopyThatHasLostWhatWasSentKeepsAnUnmappedNetwork(t *testing.T) {
	r, host := eastRules(), describedPod(t, "annotations: {k8s.v1.cni.cncf.io/networks: rdma, round: a}", onlyMain)
	copied := host.DeepCopy()
	copied.Annotations[marks.SentAnnotation] = must(r.AssumedPodSent(host, copied))
	checkRefusal(t, "no edit", sendAnnotations(t, r, host, copied), "")
	checkSame(t, "the copy's networks", copied.Annotations[multusNetworks], "rdma")
	checkSame(t, "is current", r.PodIsCurrent(host, copied), true)
}

func TestAPodThatAnEarlierReleaseSentWithTheAdditionsIsLeftAsItIs(t *testing.T) {
	r := eastRules()
	host := describedPod(t, `labels: {security.istio.io/tlsMode: istio},
  annotations: {openshift.io/scc: restricted-v2, k8s.v1.cni.cncf.io/networks: rdma, `+istioAdded+`}`, istioPod)
	digests := map[string]string{}
	for key, value := range host.Annotations {
		digests[key] = marks.Digest(12, value)
	}
	copied := host.DeepCopy()
	copied.Annotations[marks.SentAnnotation] = string(must(json.Marshal(podState{
		Labels: host.Labels, Annotations: digests, Images: map[string]string{"istio-init": "", "istio-proxy": "", "own": "", "main": ""},
	})))
	checkSame(t, "is current", r.PodIsCurrent(host, copied), true)

	host.Labels["round"] = "b"
	var patches []podPatch
	for _, change := range r.PodChanges() {
		for _, patch := range must(change(host, copied)) {
			patches = append(patches, *fromYAML[podPatch](t, string(patch.Data)))
		}
	}
	if len(patches) != 1 {
		t.Fatalf("a new label gives the patches %v", patches)
	}
	checkSame(t, "labels", patches[0].Metadata.Labels, map[string]*string{"round": new("b")})
	checkSame(t, "annotations", len(patches[0].Metadata.Annotations), 1)
}

func TestNetworksAreMappedInEachFormThatMultusReads(t *testing.T) {
	r := eastRules()
	r.Config.Mappings.Networks = config.Map{{Name: "rdma", Remote: new("fabric/ib")}, {Name: "infra/*"}, {Name: "san", Remote: new("")}}
	for list, want := range map[string]string{
		"rdma":                            "fabric/ib",
		"team/rdma@net1, san, infra/vlan": "fabric/ib@net1,infra/vlan",
		"san":                             "",
		`[{"name": "san"}]`:               "",
		`[{"name": "rdma", "interface": "net1"}, {"name": "vlan", "namespace": "infra"}]`: `[{"interface":"net1","name":"ib",` +
			`"namespace":"fabric"},{"name":"vlan","namespace":"infra"}]`,
	} {
		checkSame(t, list, must(r.mapNetworks("team", multusNetworks, list)), want)
	}
	for list, want := range map[string]string{
		"other/rdma": `"other/rdma" is not mapped`, "[rdma]": "is not a JSON list", "[{}]": "with no name", "[null]": "with no name",
		`[{"name": "rdma", "Namespace": "other"}]`:      `has the key "Namespace"; write it as "namespace"`,
		`[{"name": "rdma", "NAME": "other"}]`:           `has the key "NAME"; write it as "name"`,
		`[{"name": "rdma", "name\u017fpace": "other"}]`: `write it as "namespace"`,
	} {
		_, err := r.mapNetworks("team", multusNetworks, list)
		checkRefusal(t, list, err, want)
	}
}
