package translate

import (
	"strings"
	"testing"
)

func rayHead(fields string) string { return "{rayClusterSpec: {headGroupSpec: {" + fields + "}}}" }

func daskService(fields string) string {
	return "{cluster: {spec: {scheduler: {service: {" + fields + "}}}}}"
}

func TestAJobThatAsksForAWayInIsRefusedUnlessTheConfigAllowsIt(t *testing.T) {
	for _, c := range []struct{ plugin, spec, want string }{
		{"ray", rayHead("serviceType: LoadBalancer"), `"LoadBalancer" in spec.rayClusterSpec.headGroupSpec.serviceType`},
		{"ray", rayHead("headService: {spec: {type: LoadBalancer}}"), "LoadBalancer"},
		{"ray", rayHead("headService: {spec: {type: ExternalName}}"), "ExternalName"},
		{"ray", rayHead("headService: {spec: {externalIPs: [192.0.2.1]}}"), "externalIPs"},
		{"ray", rayHead("headService: {spec: {selector: {app: theirs}}}"), "a selector"},
		{"ray", rayHead("headService: {spec: {ports: 1}}"), "cannot read"},
		{"ray", rayHead("headService: {metadata: {name: minio}}"), `name "minio"`},
		{"ray", rayHead("headService: {metadata: {name: jenkins}}"), `name "jenkins"`},
		{"ray", rayHead("headService: {metadata: {name: j-head}, spec: {clusterIP: None, ports: [{port: 80}]}}"), ""},
		{"ray", rayHead("ingressOptions: {host: example.com}"), "ingressOptions"},
		{"ray", "{rayClusterSpec: {networkPolicy: {head: {ingressRules: [{}]}}}}", "ingressRules"},
		{"ray", "{rayClusterSpec: {networkPolicy: {mode: DenyAll}}}", ""},
		{"spark", "{sparkUIOptions: {serviceType: LoadBalancer}}", "LoadBalancer"},
		{"spark", "{sparkUIOptions: {ingressAnnotations: {a: b}}}", "ingressAnnotations"},
		{"spark", "{driverIngressOptions: [{}, {serviceType: LoadBalancer}]}", "driverIngressOptions[1].serviceType"},
		{"spark", "{driverIngressOptions: [{ingressURLFormat: example.com}]}", "ingressURLFormat"},
		{"spark", "{sparkUIOptions: {servicePort: 80, serviceType: ClusterIP}}", ""},
		{"dask", daskService("type: LoadBalancer"), "LoadBalancer"},
		{"dask", daskService("type: NodePort, externalIPs: [192.0.2.1]"), "externalIPs"},
		{"dask", daskService("clusterIP: 192.0.2.1"), "clusterIP"},
		{"dask", daskService("clusterIPs: [192.0.2.1]"), "clusterIP"},
		{"dask", daskService("selector: {dask.org/component: scheduler}"), "dask.org/cluster-name=j"},
		{"dask", daskService("selector: {dask.org/cluster-name: other}"), "dask.org/cluster-name=j"},
		{"dask", daskService("selector: {dask.org/cluster-name: j}"), ""},
		{"jobset", "{network: {subdomain: minio}}", `name "minio"`},
		{"jobset", "{network: {subdomain: j}}", ""},
	} {
		job := payloadWith(t, c.spec)
		_, err := eastRules().Resource(builtinKind(c.plugin), job, job)
		checkRefusal(t, c.spec, err, c.want)
		if c.want != "" {
			checkRefusal(t, c.spec, err, "allow.exposedServices")
		}
		_, err = rulesAllowing(t, "exposedServices: true").Resource(builtinKind(c.plugin), job, job)
		checkRefusal(t, c.spec+" if allowed", err, "")
	}
}

func TestInANamespaceOfItsOwnAJobMayNameItsService(t *testing.T) {
	r, job := eastRules(), payloadWith(t, "{network: {subdomain: ring}}")
	r.Config.Remote.Namespace = ""
	_, err := r.Resource(builtinKind("jobset"), job, job)
	checkRefusal(t, "the subdomain", err, "")

	r = eastRules()
	r.Config.Host.Namespaces = []string{"team"}
	_, err = r.Resource(builtinKind("jobset"), job, job)
	checkRefusal(t, "that of a sole tenant", err, "")
}

func TestWhatAJobWorksWithoutIsTakenOutWithANote(t *testing.T) {
	const ownPods = "selector: {dask.org/cluster-name: j}, "
	for _, c := range []struct{ plugin, spec, want, note string }{
		// The first three are what Flyte sends.
		{"ray", rayHead("serviceType: NodePort"), rayHead("serviceType: ClusterIP"), "serviceType is ClusterIP"},
		{"ray", rayHead("enableIngress: true"), rayHead("enableIngress: false"), "enableIngress is false"},
		{"dask", daskService(ownPods + "type: NodePort"), daskService(ownPods + "type: ClusterIP"), "service.type is ClusterIP"},
		{
			"dask", daskService("type: NodePort, externalTrafficPolicy: Local, ports: [{port: 80, nodePort: 30080}]"),
			daskService("type: ClusterIP, ports: [{port: 80}]"), "service.type is ClusterIP",
		},
		{
			"ray", rayHead("serviceType: NodePort, headService: {spec: {ports: [{port: 80, nodePort: 30080}]}}"),
			rayHead("serviceType: ClusterIP, headService: {spec: {ports: [{port: 80}]}}"), "serviceType is ClusterIP",
		},
		{"ray", "{rayClusterSpec: {headServiceAnnotations: {a: b}}}", "{rayClusterSpec: {headServiceAnnotations: {}}}", ".a is left out"},
		{"spark", "{sparkUIOptions: {serviceType: NodePort}}", "{sparkUIOptions: {serviceType: ClusterIP}}", "serviceType is ClusterIP"},
		{"spark", "{sparkConf: {spark.kubernetes.driver.service.annotation.a: b, c: d}}", "{sparkConf: {c: d}}", ".a is left out"},
	} {
		// A submitter would get a note of its own, as these heads have no image to give it.
		withoutSubmitter := strings.NewReplacer("{rayClusterSpec:", "{submissionMode: HTTPMode, rayClusterSpec:").Replace
		job := payloadWith(t, withoutSubmitter(c.spec))
		copied := must(eastRules().Resource(builtinKind(c.plugin), job, job))
		checkSame(t, c.spec, copied.Object.Object["spec"], payloadWith(t, withoutSubmitter(c.want)).Object["spec"])
		if notes := strings.Join(copied.Notes, ";"); !strings.Contains(notes, c.note) || !strings.Contains(notes, "allow.exposedServices") {
			t.Errorf("%s: the notes are %q", c.spec, notes)
		}
		copied = must(rulesAllowing(t, "exposedServices: true").Resource(builtinKind(c.plugin), job, job))
		checkSame(t, c.spec+" if allowed", copied.Object.Object["spec"], job.Object["spec"])
		checkSame(t, c.spec+": notes if allowed", len(copied.Notes), 0)
	}
}

func TestSparksConfCannotPassItsPodsOrServicesOffAsFarnodes(t *testing.T) {
	job := payloadWith(t, `{sparkConf: {spark.kubernetes.driver.label.farnode.dev/owner: a, spark.kubernetes.driver.label.app: b,
  spark.kubernetes.executor.annotation.farnode.dev/record: c, spark.kubernetes.driver.service.label.farnode.dev/owner: d}}`)
	copied := must(rulesAllowing(t, "exposedServices: true").Resource(builtinKind("spark"), job, job)).Object
	checkSame(t, "spec", copied.Object["spec"], payloadWith(t, "{sparkConf: {spark.kubernetes.driver.label.app: b}}").Object["spec"])
}
