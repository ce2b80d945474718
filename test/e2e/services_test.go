package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/test/sandbox"
)

func serviceManifest(name, fields, selector string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, "+
		"spec: {selector: {%s}, ports: [{port: 80, targetPort: 8000}], %s}}", name, selector, fields)
}

// awaitCopiedServices waits until the remote namespace has these Services and no others.
func awaitCopiedServices(r *rig, names ...string) {
	r.Helper()
	parityAwait(r, "the remote's Services", regexp.QuoteMeta(fmt.Sprint(names)), func() (any, error) {
		list, err := r.remote.Client.CoreV1().Services(r.remoteNamespace).List(r.Context(), metav1.ListOptions{})
		var found []string
		for _, service := range list.Items {
			found = append(found, service.Name)
		}
		return found, err
	})
}

func remoteService(r *rig) func(string) (*corev1.Service, error) {
	return func(name string) (*corev1.Service, error) {
		return r.remote.Client.CoreV1().Services(r.remoteNamespace).Get(r.Context(), name, metav1.GetOptions{})
	}
}

// awaitCopiedService waits until pick finds this in the remote's Service, and returns that Service.
func awaitCopiedService(r *rig, name, want string, pick func(*corev1.Service) any) (copied *corev1.Service) {
	r.Helper()
	parityAwait(r, "in the remote's Service "+name, regexp.QuoteMeta(want), func() (got any, err error) {
		copied, err = remoteService(r)(name)
		if err != nil {
			return nil, err
		}
		return pick(copied), nil
	})
	return copied
}

func checkServiceApp(s *corev1.Service) any { return s.Spec.Selector["app"] }

// peerPod returns the template of a pod that serves its hostname, and prints what each of some addresses serves.
func peerPod(app, fields, addresses string) string {
	script := "hostname >/tmp/index.html; httpd -p 8000 -h /tmp; for a in " + addresses +
		"; do until wget -qO- http://$a/ 2>/dev/null; do sleep 0.3; done; done; " + untilStopped
	return fmt.Sprintf("template: {metadata: {labels: {app: %s}}, "+
		"spec: {nodeSelector: {farnode.dev/cluster: $NODE}, containers: [%s], %s}}",
		app, parityContainer("main", script, ""), fields)
}

func TestPodsFindEachOtherThroughTheHostsServices(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})

	r.run("a copy goes after the last pod of its namespace, and is back for the next", func(r *rig) {
		r = r.asNewTenant()
		r.apply(serviceManifest("brief", "", "app: brief"))
		pod := parityPod{spec: parityIdle, metadata: "labels: {app: brief}"}
		pod.create(r, "brief")
		r.awaitCopy("brief")
		awaitCopiedService(r, "brief", "brief", checkServiceApp)
		endCopy(r, "brief")
		sandbox.Within(r, 30*time.Second+sandbox.Timeout, func() error {
			_, err := remoteService(r)("brief")
			return wantThat(apierrors.IsNotFound(err), "the copy is still there")
		})
		pod.create(r, "next")
		awaitCopiedService(r, "brief", "brief", checkServiceApp)
	})
	r.run("an Indexed Job with a headless Service", func(r *rig) {
		box.NeedNodes(r)
		r.apply(serviceManifest("ring", "clusterIP: None", "job-name: ring") + "\n---\n" +
			"{apiVersion: batch/v1, kind: Job, metadata: {name: ring}, spec: {completionMode: Indexed, completions: 2, parallelism: 2, " +
			peerPod("ring", "subdomain: ring, restartPolicy: Never",
				fmt.Sprintf("ring-0.ring:8000 ring-1.ring.%s:8000 ring-0.ring.%[1]s.svc.cluster.local:8000", r.namespace)) + "}}")
		for _, pod := range r.awaitCopies("job-name=ring", 2) {
			parityAwaitOutput(r, pod.Name, "ring-0 ring-1 ring-0")
		}
		r.awaitEvent("ring", "Translated", "but not as ring."+r.namespace)
	})
	r.run("a copy is never exposed, and follows its source to the end", func(r *rig) {
		parityPod{spec: parityIdle, metadata: "labels: {app: web, tier: front}"}.create(r, "web")
		r.apply(serviceManifest("alias", "type: ExternalName, externalName: web.example.test", "app: web") +
			"\n---\n" + serviceManifest("manual", "", ""))
		r.apply(serviceManifest("unrelated", "", "app: none") + "\n---\n" + `{apiVersion: v1, kind: Service,
  metadata: {name: web, labels: {expose: all}, annotations: {expose: all}},
    spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 81}]}}`)
		first := awaitCopiedService(r, "web", "[ClusterIP 81 0 [] []]", func(s *corev1.Service) any {
			return []any{s.Spec.Type, s.Spec.Ports[0].Port, s.Spec.Ports[0].NodePort, withoutMarks(s.Labels), withoutMarks(s.Annotations)}
		})
		r.apply(serviceManifest("web", "type: LoadBalancer", "tier: front"))
		awaitCopiedService(r, "web", fmt.Sprintf("[80 [tier=front] %s]", first.Spec.ClusterIP), func(s *corev1.Service) any {
			return []any{s.Spec.Ports[0].Port, withoutMarks(s.Spec.Selector), s.Spec.ClusterIP}
		})
		r.kubectl("delete", "service/web")
		awaitGone(r, remoteService(r), "web")
		awaitCopiedService(r, "alias", "web.example.test", func(s *corev1.Service) any { return s.Spec.ExternalName })
		for _, name := range []string{"manual", "unrelated"} {
			_, err := remoteService(r)(name)
			r.equal(name+", which selects no forwarded pod, stays on the host", apierrors.IsNotFound(err), true)
		}
	})
	r.run("an ExternalName resolves for a forwarded pod, with the network off", func(r *rig) {
		box.NeedNodes(r)
		r.remote.LoadPeerImage(r)
		// Of the sandbox's own address, this is the only name that a cluster's DNS knows.
		target := strings.ReplaceAll(box.Address(), ".", "-") + ".default.pod.cluster.local"
		_, port, _ := strings.Cut(r.farnode.MetricsAddress, ":")
		r = r.asNewTenant()
		r.apply(serviceManifest("outside", "type: ExternalName, externalName: "+target, ""))
		r.awaitAnswer(r.startPeer("client"), "(?s).*farnode_.*", "get", "outside:"+port+"/metrics")
	})
	r.run("a copy selects no pod of another tenant or of the remote's own", func(r *rig) {
		pod, other := parityPod{spec: parityIdle, metadata: "labels: {app: db}"}, routingIn(r, sandbox.Namespace(r, r.host))
		pod.create(r, "db-ours")
		pod.create(other, "db-other")
		r.remote.Apply(r, r.remoteNamespace, routingPod("db-theirs", "app: db"))
		r.apply(serviceManifest("db", "", "app: db"))
		r.awaitCopies("app=db", 3)
		selector := labels.Set(awaitCopiedService(r, "db", "db", checkServiceApp).Spec.Selector)
		r.equal("the selected pod", r.awaitCopies(selector.String(), 1)[0].Name, "db-ours")

		other.apply(serviceManifest("db", "", "app: db"))
		other.awaitEvent("db", "NameTaken", `another Service is named "db"`)
		r.kubectl("delete", "service/db")
		awaitCopiedService(r, "db", other.namespace, func(s *corev1.Service) any { return s.Spec.Selector["farnode.dev/host-namespace"] })
	})
	r.run("a Service of the remote's own is left alone", func(r *rig) {
		theirs := r.remote.Apply(r, r.remoteNamespace, serviceManifest("taken", "", "app: theirs"))[0]
		parityPod{spec: parityIdle, metadata: "labels: {app: taken}"}.create(r, "taken")
		r.apply(serviceManifest("taken", "", "app: taken"))
		r.awaitEvent("taken", "NameTaken", `another Service is named "taken"`)
		awaitCopiedService(r, "taken", theirs.GetResourceVersion(), func(s *corev1.Service) any { return s.ResourceVersion })
	})
}

func TestAStatefulSetKeepsItsFullNamesWhereNamespacesKeepTheirs(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	r := newRig(t, setup{before: func(r *rig, o *sandbox.FarnodeOptions) {
		r.namespace = r.remoteNamespace
		r.host.CreateNamespace(r, r.namespace)
		at := slices.Index(o.Flags, "--remote-namespace")
		o.Flags = slices.Delete(o.Flags, at, at+2)
		o.Config += "remote: {namespaces: [" + r.namespace + "], routed: true}\n"
	}})
	r.apply(serviceManifest("db", "clusterIP: None", "app: db") + "\n---\n" + serviceManifest("leader",
		"", `apps.kubernetes.io/pod-index: "0"`) + "\n---\n" +
		"{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, " +
		"spec: {serviceName: db, replicas: 2, selector: {matchLabels: {app: db}}, " +
		peerPod("db", "", fmt.Sprintf("db-0.db.%s:8000 db-1.db.%[1]s.svc.cluster.local:8000 leader.%[1]s.svc", r.namespace)) + "}}")
	for _, name := range []string{"db-0", "db-1"} {
		parityAwaitOutput(r, name, "db-0 db-1 db-0")
	}

	t.Log("where the networks are said to be routed, a pod is an endpoint on the host too")
	parityAwait(r, "the host's endpoints", regexp.QuoteMeta(r.awaitCopy("db-0").Status.PodIP), func() (any, error) {
		return r.kubectl("get", "endpointslices", "-l", "kubernetes.io/service-name=leader",
			"-o", "jsonpath={.items[*].endpoints[*].addresses[*]}"), nil
	})
}

func TestAWorkloadThatNamesAHostServiceIsWarned(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{noWait: true, config: "rewrites: {addresses: [{from: 'flyte:8089', to: 'flyte.example.com:443'}]}\n",
		before: func(r *rig, _ *sandbox.FarnodeOptions) {
			for _, name := range []string{"flyte", "minio"} {
				r.apply(`{apiVersion: v1, kind: Service, metadata: {name: ` + name + `},
  spec: {selector: {app: other}, ports: [{port: 80}]}}`)
			}
		}})
	r.create("task", "connect flyte:8089 http://minio."+r.namespace+":9000", unschedulable)
	r.awaitEvent("task", "HostAddress", r.namespace+"/minio")
	r.equal("command", r.awaitCopy("task").Spec.Containers[0].Command[2], "connect flyte.example.com:443 http://minio."+r.namespace+":9000")
	r.equal("warnings", strings.Count(r.kubectl("get", "events"), "HostAddress"), 1)
}

func TestAServicesCopyIsWhereverItsPodsAre(t *testing.T) {
	parallel(t)
	old := newRig(t, setup{})
	old.apply(serviceManifest("web", "", "app: web"))
	idleMember("web").create(old, "before")
	old.awaitCopy("before")
	first := awaitCopiedService(old, "web", "web", checkServiceApp)

	r := new(*old)
	r.remoteNamespace = sandbox.Namespace(t, r.remote)
	r.remote.Grant(t, r.remoteUser, r.remoteNamespace, box.RemoteRules(t)...)
	r.restartWith("--remote-namespace", r.remoteNamespace)
	idleMember("web").create(r, "after")
	r.awaitCopy("after")
	r.apply(serviceManifest("late", "", "app: web") + "\n---\n" + strings.Replace(serviceManifest("web", "", "app: web"), "80,", "81,", 1))
	for _, place := range []*rig{old, r} {
		awaitCopiedServices(place, "late", "web")
		awaitCopiedService(place, "web", "81", func(s *corev1.Service) any { return s.Spec.Ports[0].Port })
	}
	r.equal("the former namespace's copy", awaitCopiedService(old, "web", "web", checkServiceApp).UID, first.UID)

	t.Log("one that is deleted comes back under the address that running pods have")
	old.remoteKubectl("delete", "service/web", "--wait=false")
	awaitCopiedService(old, "web", "[true "+first.Spec.ClusterIP+"]", func(s *corev1.Service) any {
		return []any{s.UID != first.UID, s.Spec.ClusterIP}
	})

	endCopy(old, "before")
	awaitCopiedServices(old)
	awaitCopiedServices(r, "late", "web")
}
