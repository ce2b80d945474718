package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/farnode/farnode/test/sandbox"
)

func parityService(name, fields, selector string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {%s}, ports: [{port: 80, targetPort: 8000}], %s}}", name, selector, fields)
}

// parityAwaitServices waits until the remote namespace has these Services and no others.
func parityAwaitServices(r *rig, names ...string) {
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

func parityRemoteService(r *rig) func(string) (*corev1.Service, error) {
	return func(name string) (*corev1.Service, error) {
		return r.remote.Client.CoreV1().Services(r.remoteNamespace).Get(r.Context(), name, metav1.GetOptions{})
	}
}

// parityAwaitService waits until pick finds this in the remote's Service, and returns that Service.
func parityAwaitService(r *rig, name, want string, pick func(*corev1.Service) any) (copied *corev1.Service) {
	r.Helper()
	parityAwait(r, "in the remote's Service "+name, regexp.QuoteMeta(want), func() (got any, err error) {
		if copied, err = parityRemoteService(r)(name); err != nil {
			return nil, err
		}
		return pick(copied), nil
	})
	return copied
}

func parityServiceApp(s *corev1.Service) any { return s.Spec.Selector["app"] }

// parityPeer returns the template of a pod that serves its hostname, and prints what each of some addresses serves.
func parityPeer(app, fields, addresses string) string {
	script := "hostname >/tmp/index.html; httpd -p 8000 -h /tmp; for a in " + addresses + "; do until wget -qO- http://$a/ 2>/dev/null; do sleep 0.3; done; done; " + untilStopped
	return fmt.Sprintf("template: {metadata: {labels: {app: %s}}, spec: {nodeSelector: {farnode.dev/cluster: $NODE}, containers: [%s], %s}}",
		app, parityContainer("main", script, ""), fields)
}

func TestPodsFindEachOtherThroughTheHostsServices(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{})

	r.run("a copy goes after the last pod that it selects, and is back for the next", func(r *rig) {
		r.apply(parityService("brief", "", "app: brief"))
		pod := parityPod{spec: parityIdle, metadata: "labels: {app: brief}"}
		pod.create(r, "brief")
		r.awaitCopy("brief")
		parityAwaitService(r, "brief", "brief", parityServiceApp)
		parityEnd(r, "brief")
		sandbox.Within(r, time.Minute, func() error {
			_, err := parityRemoteService(r)("brief")
			return wantThat(apierrors.IsNotFound(err), "the copy is still there")
		})
		pod.create(r, "next")
		parityAwaitService(r, "brief", "brief", parityServiceApp)
	})
	r.run("an Indexed Job with a headless Service", func(r *rig) {
		box.NeedNodes(r)
		r.apply(parityService("ring", "clusterIP: None", "job-name: ring") + "\n---\n" +
			"{apiVersion: batch/v1, kind: Job, metadata: {name: ring}, spec: {completionMode: Indexed, completions: 2, parallelism: 2, " +
			parityPeer("ring", "subdomain: ring, restartPolicy: Never", "ring-0.ring:8000 ring-1.ring:8000") + "}}")
		for _, pod := range r.awaitCopies("job-name=ring", 2) {
			parityAwaitOutput(r, pod.Name, "ring-0 ring-1")
		}
		r.awaitEvent("ring", "Translated", "but not as ring."+r.namespace)
	})
	r.run("a copy is never exposed, and follows its source to the end", func(r *rig) {
		parityPod{spec: parityIdle, metadata: "labels: {app: web, tier: front}"}.create(r, "web")
		r.apply(parityService("alias", "type: ExternalName, externalName: web.example.test", "app: web") + "\n---\n" + parityService("manual", "", ""))
		r.apply(parityService("unrelated", "", "app: none") + "\n---\n" + `{apiVersion: v1, kind: Service,
  metadata: {name: web, labels: {expose: all}, annotations: {expose: all}}, spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 81}]}}`)
		first := parityAwaitService(r, "web", "[ClusterIP 81 0 [] []]", func(s *corev1.Service) any {
			return []any{s.Spec.Type, s.Spec.Ports[0].Port, s.Spec.Ports[0].NodePort, parityUsers(s.Labels), parityUsers(s.Annotations)}
		})
		r.apply(parityService("web", "type: LoadBalancer", "tier: front"))
		parityAwaitService(r, "web", fmt.Sprintf("[80 [tier=front] %s]", first.Spec.ClusterIP), func(s *corev1.Service) any {
			return []any{s.Spec.Ports[0].Port, parityUsers(s.Spec.Selector), s.Spec.ClusterIP}
		})
		r.kubectl("delete", "service/web")
		awaitGone(r, parityRemoteService(r), "web")
		for _, name := range []string{"alias", "manual", "unrelated"} {
			_, err := parityRemoteService(r)(name)
			r.equal(name+", which selects no forwarded pod, stays on the host", apierrors.IsNotFound(err), true)
		}
	})
	r.run("a copy selects no pod of another tenant or of the remote's own", func(r *rig) {
		pod, other := parityPod{spec: parityIdle, metadata: "labels: {app: db}"}, routingIn(r, sandbox.Namespace(r, r.host))
		pod.create(r, "db-ours")
		pod.create(other, "db-other")
		r.remote.Apply(r, r.remoteNamespace, routingPod("db-theirs", "app: db"))
		r.apply(parityService("db", "", "app: db"))
		r.awaitCopies("app=db", 3)
		selector := labels.Set(parityAwaitService(r, "db", "db", parityServiceApp).Spec.Selector)
		r.equal("the selected pod", r.awaitCopies(selector.String(), 1)[0].Name, "db-ours")

		other.apply(parityService("db", "", "app: db"))
		other.awaitEvent("db", "NameTaken", `another Service is named "db"`)
		r.kubectl("delete", "service/db")
		parityAwaitService(r, "db", other.namespace, func(s *corev1.Service) any { return s.Spec.Selector["farnode.dev/host-namespace"] })
	})
	r.run("a Service of the remote's own is left alone", func(r *rig) {
		theirs := r.remote.Apply(r, r.remoteNamespace, parityService("taken", "", "app: theirs"))[0]
		parityPod{spec: parityIdle, metadata: "labels: {app: taken}"}.create(r, "taken")
		r.apply(parityService("taken", "", "app: taken"))
		r.awaitEvent("taken", "NameTaken", `another Service is named "taken"`)
		parityAwaitService(r, "taken", theirs.GetResourceVersion(), func(s *corev1.Service) any { return s.ResourceVersion })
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
	r.apply(parityService("db", "clusterIP: None", "app: db") + "\n---\n" + parityService("leader", "", `apps.kubernetes.io/pod-index: "0"`) + "\n---\n" +
		"{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {serviceName: db, replicas: 2, selector: {matchLabels: {app: db}}, " +
		parityPeer("db", "", fmt.Sprintf("db-0.db.%s:8000 db-1.db.%[1]s.svc.cluster.local:8000 leader.%[1]s.svc", r.namespace)) + "}}")
	for _, name := range []string{"db-0", "db-1"} {
		parityAwaitOutput(r, name, "db-0 db-1 db-0")
	}

	t.Log("where the networks are said to be routed, a pod is an endpoint on the host too")
	parityAwait(r, "the host's endpoints", regexp.QuoteMeta(r.awaitCopy("db-0").Status.PodIP), func() (any, error) {
		return r.kubectl("get", "endpointslices", "-l", "kubernetes.io/service-name=leader", "-o", "jsonpath={.items[*].endpoints[*].addresses[*]}"), nil
	})
}
