package translate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

func tenantRules() Rules {
	r := eastRules()
	r.JobLabels = kinds.JobLabels(must(kinds.Builtin()))
	return r
}

func TestAPlainPodCannotJoinAJobAndStillReadsItsLabel(t *testing.T) {
	const key = "ray.io/cluster"
	r := tenantRules()
	host := podWith(t, `{containers: [{env: [{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['`+key+`']"}}}]}]}`)
	host.Labels = map[string]string{key: "theirs", "app": "a"}
	copied := must(r.Pod(host)).Object
	checkSame(t, "labels", copied.Labels[key]+" "+copied.Labels["app"], "host_theirs a")
	answer := entryPath.FindStringSubmatch(copied.Spec.Containers[0].Env[0].ValueFrom.FieldRef.FieldPath)[2]
	checkSame(t, "what it reads", copied.Annotations[answer], "theirs")
	service := r.Service(&corev1.Service{Spec: corev1.ServiceSpec{Selector: host.Labels}})
	checkSame(t, "its own Service's selector", labels.Set(service.Spec.Selector).String(), labels.Merge(r.Owner.PodLabels(""),
		labels.Set{marks.SelectorLabel(key): copied.Labels[marks.SelectorLabel(key)], "app": "a"}).String())

	host.Labels[key] = "later"
	patches := must(r.podEdit(editMetadata)(host, copied))
	checkSame(t, "a later change", strings.Contains(string(patches[0].Data), `"host_later"`), true)
	checkSame(t, "a long value fits", len(r.copiedLabelValue(key, strings.Repeat("a", 63))) <= 63, true)

	r.Config.Remote.Namespace = ""
	checkSame(t, "in a namespace of its own", must(r.Pod(host)).Object.Labels[key], "later")
}

func TestAServiceInFrontOfAJobSelectsTheOperatorsPodsOfItsOwnNamespace(t *testing.T) {
	r := tenantRules()
	host := fromYAML[corev1.Service](t, "{metadata: {namespace: team}, spec: {selector: {ray.io/cluster: tune, role: head}}}")
	checkSame(t, "the key that differs", r.SelectedJobLabel(host), "ray.io/cluster")
	checkSame(t, "in a namespace of its own", eastRules().SelectedJobLabel(host), "")
	selector := labels.SelectorFromSet(r.ServiceOfJobs(host).Spec.Selector)
	for namespace, want := range map[string]bool{"team": true, "other": false} {
		checkSame(t, "a pod of "+namespace, selector.Matches(labels.Merge(host.Spec.Selector, r.Owner.PodLabels(namespace))), want)
	}
	checkSame(t, "a pod of the remote's own", selector.Matches(labels.Set(host.Spec.Selector)), false)
}

func TestARunningPodStaysInItsServiceWhenAPluginIsTurnedOnOrOff(t *testing.T) {
	const key = "ray.io/cluster"
	for name, c := range map[string]struct{ before, after Rules }{"on": {eastRules(), tenantRules()}, "off": {tenantRules(), eastRules()}} {
		host := podWith(t, `{containers: [{name: a, env: [{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['`+key+`']"}}}]}]}`)
		host.Labels = map[string]string{key: "own"}
		copied := must(c.before.Pod(host)).Object
		patch := must(c.after.podEdit(editMetadata)(host, copied))[0]
		copied = fromYAML[corev1.Pod](t, string(must(strategicpatch.StrategicMergePatch(must(json.Marshal(copied)), patch.Data, copied))))

		checkSame(t, name+": its label", copied.Labels[key], "own")
		checkSame(t, name+": it is current", c.after.PodIsCurrent(host, copied), true)
		read := entryPath.FindStringSubmatch(copied.Spec.Containers[0].Env[0].ValueFrom.FieldRef.FieldPath)[2]
		checkSame(t, name+": what it reads", labels.Merge(copied.Labels, copied.Annotations)[read], "own")
		service := c.after.Service(&corev1.Service{ObjectMeta: host.ObjectMeta, Spec: corev1.ServiceSpec{Selector: host.Labels}})
		for _, pod := range []*corev1.Pod{copied, must(c.after.Pod(host)).Object} {
			checkSame(t, name+": it is selected", labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)), true)
		}
	}
}

func TestARunningPodIsNotRefusedForItsSubdomain(t *testing.T) {
	r := tenantRules()
	r.Adapt = func(_ *kinds.Definition, _, copied map[string]any) (map[string]any, error) { return copied, nil }
	_, err := r.podValues(podWith(t, "{subdomain: training}"))
	checkRefusal(t, "an edit", err, "")
}

func TestAJobsPodsCannotJoinAnotherJob(t *testing.T) {
	r := tenantRules()
	ray := payloadWith(t, `{submitterPodTemplate: {metadata: {labels: {ray.io/cluster: theirs}}, spec: {}}}`)
	copied := must(r.Resource(builtinKind("ray"), ray, ray))
	checkSame(t, "labels", podMetadata(builtinKind("ray").Pods[2], copied.Object.Object, 0).Labels["ray.io/cluster"], "")
	checkSame(t, "it is told", strings.Contains(fmt.Sprint(copied.Notes), "ray.io/cluster is left out"), true)

	spark := payloadWith(t, `{driver: {labels: {ray.io/cluster: a}}, sparkConf: {spark.kubernetes.driver.label.ray.io/cluster: b}}`)
	copied = must(r.Resource(builtinKind("spark"), spark, spark))
	checkSame(t, "Spark's", podMetadata(builtinKind("spark").Pods[0], copied.Object.Object, 0).Labels["ray.io/cluster"], "")
}

func TestAffinityAndSpreadCountOnlyTheHostNamespacesThatTheyName(t *testing.T) {
	const own = "farnode.dev/host-namespace in (team)"
	for fields, want := range map[string]string{
		"labelSelector: {}":                        own,
		"labelSelector: {}, namespaces: [b, a]":    "farnode.dev/host-namespace in (a,b)",
		"labelSelector: {}, namespaceSelector: {}": "farnode.dev/host-namespace",
		"namespaces: [a]":                          "<none>",
		"labelSelector: {}, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: a}}": "farnode.dev/host-namespace in (a)",
		"labelSelector: {}, namespaceSelector: {matchLabels: {tier: a}}":                        own + " told",
		"labelSelector: {matchLabels: {ray.io/cluster: c}}":                                     own + ",ray.io/cluster in (c,host_c)",
	} {
		copied := must(tenantRules().Pod(podWith(t, `{topologySpreadConstraints: [{labelSelector: {}}],
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{`+fields+`}]}}}`)))
		term := copied.Object.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
		checkSame(t, fields, metav1.FormatLabelSelector(term.LabelSelector)+strings.Repeat(" told", len(copied.Notes)), want)
		checkSame(t, "it stays in its remote namespace", term.Namespaces == nil && term.NamespaceSelector == nil, true)
		checkSame(t, "spread", metav1.FormatLabelSelector(copied.Object.Spec.TopologySpreadConstraints[0].LabelSelector), own)
	}
}

func TestAV1MPIJobRunsOnlyWhereNoOtherTenantCanBe(t *testing.T) {
	const refused = "host.namespaces"
	for name, c := range map[string]struct {
		edit func(*config.Config)
		want string
	}{
		"any namespace may come": {func(*config.Config) {}, refused},
		"a pattern":              {func(c *config.Config) { c.Host.Namespaces = config.Patterns{"team*"} }, refused},
		"two namespaces":         {func(c *config.Config) { c.Host.Namespaces = config.Patterns{"team", "other"} }, refused},
		"one and a selector": {func(c *config.Config) {
			c.Host.Namespaces, c.Host.NamespaceSelector = config.Patterns{"team"}, &metav1.LabelSelector{}
		}, refused},
		"one namespace":              {func(c *config.Config) { c.Host.Namespaces = config.Patterns{"team"} }, ""},
		"namespaces keep their name": {func(c *config.Config) { c.Remote.Namespace = "" }, ""},
		"the admin allows it":        {func(c *config.Config) { c.Allow.OperatorRoles = true }, ""},
	} {
		r, job := tenantRules(), payloadWith(t, "{mpiReplicaSpecs: {}}")
		c.edit(r.Config)
		_, err := r.Resource(builtinKind("mpi"), job, job)
		checkRefusal(t, name, err, c.want)
		_, err = r.ResourceEdit(builtinKind("mpi"), job, job, job, job)
		checkRefusal(t, name+", for one that runs", err, "")
	}
}

func TestAPodCannotPassForANameThatOtherTenantsUse(t *testing.T) {
	for spec, want := range map[string]string{
		"{hostname: example, subdomain: com}":        "example.com",
		"{subdomain: org}":                           "p.org",
		"{hostname: kubernetes, subdomain: default}": "kubernetes.default",
		"{hostname: db, subdomain: borrowed}":        "db.borrowed",
		"{hostname: app-0, subdomain: app}":          "",
		"{hostname: one, subdomain: ring}":           "",
	} {
		_, err := tenantRules().Pod(podWith(t, spec))
		checkRefusal(t, spec, err, want)
	}
	job := payloadWith(t, "{replicatedJobs: [{template: {spec: {template: {spec: {hostname: example}}}}}]}")
	job.SetName("com")
	_, err := tenantRules().Resource(builtinKind("jobset"), job, job)
	checkRefusal(t, "a JobSet", err, "example.com")
}

func withOwnServices(r Rules) Rules {
	named := func(name string) types.NamespacedName { return types.NamespacedName{Namespace: "team", Name: name} }
	r.OwnServices = []OwnService{
		{HostAlias: HostAlias{Service: named("ring"), InDNS: true}},
		{
			HostAlias: HostAlias{Service: named("my-db"), Address: "192.0.2.1", Domain: "d", InDNS: true},
			Ports:     []corev1.ServicePort{{Name: "sql", Port: 5432, Protocol: corev1.ProtocolTCP}},
		},
		{HostAlias: HostAlias{Service: named("taken"), Address: NoAddress, Domain: "d"}},
	}
	return r
}

func TestTheNamesOfAHeadlessServiceGetTheRemotesNamespace(t *testing.T) {
	for text, want := range map[string]string{
		"ring.team": "ring.borrowed",
		"r-0.ring.team:80,r-1.ring.team.svc.cluster.local": "r-0.ring.borrowed:80,r-1.ring.borrowed.svc.cluster.local",
		"$(POD).ring.$(NS).svc ring.${NS} ring.$NS/x":      "$(POD).ring.borrowed.svc ring.borrowed ring.borrowed/x",
		"string.team ring.teams ring.team.example.com":     "",
		"ring.$NS2 ring.$(OTHER) my-db.team .team":         "",
	} {
		host := podWith(t, `{containers: [{env: [{name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}], args: ["`+text+`"]}]}`)
		copied := must(withOwnServices(tenantRules()).Pod(host))
		checkSame(t, text, copied.Object.Spec.Containers[0].Args[0], cmp.Or(want, text))
		checkSame(t, "it is told of "+text, len(copied.Notes) > 0, want != "")
	}
	copied := must(tenantRules().Pod(podWith(t, "{dnsConfig: {searches: [ring.team.svc.d, other.svc.d, example.com]}}")))
	checkSame(t, "searches", fmt.Sprint(copied.Object.Spec.DNSConfig.Searches, len(copied.Notes)), "[ring.borrowed.svc.d other.svc.d example.com] 1")

	job := payloadWith(t, `{entrypoint: "run j-head-svc.team.svc:8265 other.team.svc"}`)
	spec := must(tenantRules().Resource(builtinKind("ray"), job, job)).Object.Object["spec"]
	checkSame(t, "an operator's Service", fmt.Sprint(spec), "map[entrypoint:run j-head-svc.borrowed.svc:8265 other.team.svc]")
}

func TestAPodGetsAliasesAndVariablesForItsOwnServicesOnly(t *testing.T) {
	host := podWith(t, "{containers: [{env: [{name: MY_DB_PORT, value: own}]}, {envFrom: [{configMapRef: {name: c}}]}]}")
	spec := must(withOwnServices(tenantRules()).Pod(host)).Object.Spec
	checkSame(t, "aliases", spec.HostAliases, []corev1.HostAlias{
		{IP: "192.0.2.1", Hostnames: []string{"my-db.team", "my-db.team.svc", "my-db.team.svc.d"}},
		{IP: NoAddress, Hostnames: []string{"taken.team", "taken.team.svc", "taken.team.svc.d", "taken"}},
	})
	checkSame(t, "the kubelet's variables", spec.EnableServiceLinks, new(false))
	const plain = "MY_DB_SERVICE_HOST=192.0.2.1 MY_DB_SERVICE_PORT=5432 MY_DB_SERVICE_PORT_SQL=5432"
	for i, want := range []string{
		plain + " MY_DB_PORT_5432_TCP=tcp://192.0.2.1:5432 MY_DB_PORT_5432_TCP_PROTO=tcp MY_DB_PORT_5432_TCP_PORT=5432" +
			" MY_DB_PORT_5432_TCP_ADDR=192.0.2.1 MY_DB_PORT=own",
		plain,
	} {
		var got []string
		for _, env := range spec.Containers[i].Env {
			got = append(got, env.Name+"="+env.Value)
		}
		checkSame(t, "variables", strings.Join(got, " "), want)
	}
}

func TestAServicesCopyIsKnownWithoutItsMarksButNotByThemAlone(t *testing.T) {
	r := eastRules()
	controlledBy := func(kind, name string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}
	}
	for name, c := range map[string]struct {
		edit func(*corev1.Service)
		want string
	}{
		"as it was made": {func(*corev1.Service) {}, "team"},
		"with no marks":  {func(s *corev1.Service) { s.Labels, s.Annotations = nil, nil }, "team"},
		"with no anchor": {func(s *corev1.Service) { s.OwnerReferences = nil }, "team"},
		"as a spare": {func(s *corev1.Service) {
			s.Name = r.Owner.SpareServiceName(types.NamespacedName{Namespace: "team", Name: "s"})
		}, "team"},
		"a clone":           {func(s *corev1.Service) { s.Name = "clone" }, ""},
		"an operator's":     {func(s *corev1.Service) { s.OwnerReferences = controlledBy("RayCluster", "c") }, ""},
		"a stand-in":        {func(s *corev1.Service) { s.Labels, s.Spec.Selector = r.Owner.Labels(marks.HostServiceKind), nil }, ""},
		"only its selector": {func(s *corev1.Service) { s.ObjectMeta = metav1.ObjectMeta{Name: "s"} }, ""},
	} {
		copied := r.Service(fromYAML[corev1.Service](t, "{metadata: {name: s, namespace: team, uid: u}, spec: {type: ExternalName}}"))
		copied.OwnerReferences = controlledBy("ConfigMap", r.Owner.AnchorName())
		c.edit(copied)
		checkSame(t, name, r.ServiceTenant(copied), c.want)
	}
}
