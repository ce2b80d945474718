package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func tenantOfService(s *corev1.Service) any { return s.Spec.Selector["farnode.dev/host-namespace"] }

// idleMember is a pod that never starts, for a Service that selects app to have a copy.
func idleMember(app string) parityPod {
	return parityPod{spec: parityIdle, metadata: "labels: {app: " + app + "}"}
}

// holdServiceName has a new tenant take the name of a Service on the remote.
func (r *rig) holdServiceName(name, fields string) *rig {
	r.Helper()
	first := r.asNewTenant()
	first.apply(serviceManifest(name, fields, "app: "+name))
	idleMember(name).create(first, name+"-of-first")
	awaitCopiedService(r, name, first.namespace, tenantOfService)
	return first
}

// aliasOf returns the address that a copy's /etc/hosts has for a name.
func aliasOf(copied *corev1.Pod, name string) string {
	for _, alias := range copied.Spec.HostAliases {
		if slices.Contains(alias.Hostnames, name) {
			return alias.IP
		}
	}
	return ""
}

func TestAServicesNameLeadsOnlyToItsOwnTenant(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})

	r.run("by every spelling, though another tenant has the name", func(r *rig) {
		box.NeedNodes(r)
		r.holdServiceName("db", "")
		r = r.asNewTenant()
		r.apply(serviceManifest("db", "", "app: db"))
		parityPod{script: "hostname >/tmp/index.html; httpd -p 8000 -h /tmp; " + untilStopped, metadata: "labels: {app: db}"}.create(r, "own")
		r.awaitEvent("db", "NameTaken", `another Service is named "db"`)
		parityPod{
			script: "for a in db db.$NS db.$NS.svc.cluster.local $DB_SERVICE_HOST; " +
				"do until wget -qO- http://$a/ 2>/dev/null; do sleep 0.3; done; done; " + untilStopped,
			main: "env: [{name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]",
		}.create(r, "client")
		parityAwaitOutput(r, "client", "own own own own")
	})
	r.run("or, if it is headless, its pods wait for the name and others are told", func(r *rig) {
		first := r.holdServiceName("ring", "clusterIP: None")
		r = r.asNewTenant()
		r.create("early", "true", unschedulable)
		r.awaitCopy("early")
		r.apply(serviceManifest("ring", "clusterIP: None", "app: ring"))
		r.awaitEvent("early", "NameTaken", "do not find the Service "+r.namespace+"/ring")

		idleMember("ring").create(r, "member")
		r.create("bystander", "true", unschedulable)
		r.awaitEvent("member", "NameTaken", "no alias can stand for")
		r.equal("copies of the pod that waits", r.creations("member"), 0)
		r.equal("where the name leads for another pod", aliasOf(r.awaitCopy("bystander"), "ring"), "255.255.255.255")

		first.kubectl("delete", "service/ring")
		r.awaitCopy("member")
		awaitCopiedService(r, "ring", r.namespace, tenantOfService)
	})
	r.run("and a pod that started before it is told which names it lacks", func(r *rig) {
		r = r.asNewTenant()
		idleMember("late").create(r, "sooner")
		r.awaitCopy("sooner")
		r.apply(serviceManifest("late", "", "app: late"))
		r.awaitEvent("sooner", "Translated", "but not as late."+r.namespace)
	})
	r.run("and no copy takes the name of the API server or of a stand-in", func(r *rig) {
		r = r.asNewTenant()
		idleMember("squatter").create(r, "squatter")
		for _, name := range []string{"kubernetes", "host-web-fn0123456789abcdef"} {
			r.apply(serviceManifest(name, "", "app: squatter"))
			r.awaitEvent(name, "NameTaken", fmt.Sprintf("no copy may be named %q", name))
			awaitGone(r, remoteService(r), name)
		}
	})
	r.run("and a copy whose marks were removed is still followed and removed", func(r *rig) {
		first := r.holdServiceName("bare", "")
		strip := func() {
			r.remote.Kubectl(r, "patch", "service/bare", "--namespace", r.remoteNamespace, "--type=merge",
				`--patch={"metadata": {"labels": null, "annotations": null}}`)
		}
		strip()
		first.apply(strings.Replace(serviceManifest("bare", "", "app: bare"), "port: 80", "port: 81", 1))
		awaitCopiedService(r, "bare", "[81 service]", func(s *corev1.Service) any {
			return []any{s.Spec.Ports[0].Port, s.Labels["farnode.dev/kind"]}
		})
		strip()
		first.kubectl("delete", "service/bare")
		awaitGone(r, remoteService(r), "bare")
	})
}
