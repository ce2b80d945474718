package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/test/sandbox"
)

// asNewTenant returns the same farnode, seen from a new host namespace.
func (r *rig) asNewTenant() *rig {
	r.Helper()
	return routingIn(r, sandbox.Namespace(r, r.host))
}

// envFromSecret sets a variable from the key "value" of a Secret, if there is one.
func envFromSecret(variable, secret string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Env = append(p.Spec.Containers[0].Env, corev1.EnvVar{Name: variable, ValueFrom: &corev1.EnvVarSource{
			SecretKeyRef: &corev1.SecretKeySelector{
				LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: "value", Optional: new(true),
			},
		}})
	}
}

func (r *rig) putSecretValue(name, value string) {
	r.Helper()
	r.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {value: %s}}`, name, value))
}

// openStreams returns the subresources of a host pod that lead somewhere. It does without kubectl,
// which would not even ask for a pod that is not running.
func (r *rig) openStreams(pod string) (open []string) {
	r.Helper()
	config := rest.CopyConfig(r.host.Config)
	config.NextProtos = []string{"http/1.1"}
	client, err := rest.HTTPClientFor(config)
	r.must(err)
	for _, path := range []string{"log?tailLines=1", "exec?command=true&stdout=true", "attach?stdout=true", "portforward?ports=80"} {
		name, _, _ := strings.Cut(path, "?")
		request, err := http.NewRequestWithContext(r.Context(), http.MethodGet,
			r.host.Server+"/api/v1/namespaces/"+r.namespace+"/pods/"+pod+"/"+path, nil)
		r.must(err)
		if name != "log" {
			request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"SPDY/3.1"},
				"X-Stream-Protocol-Version": {"v4.channel.k8s.io", "portforward.k8s.io"}}
		}
		response, err := client.Do(request)
		r.must(err)
		_ = response.Body.Close()
		if response.StatusCode < http.StatusMultipleChoices {
			open = append(open, name)
		}
	}
	return open
}

// createUnforwarded makes a pod that is bound to the node and waits there, as it has not opted in.
func (r *rig) createUnforwarded(name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	r.Helper()
	r.createBound(name, append(edits, toleratingEverything)...)
	return r.awaitPod(name, func(p *corev1.Pod) bool { return p.Status.Reason == "NotForwarded" })
}

// uncollectedOwner is of a kind that the garbage collector cannot look up, so its dependents stay.
var uncollectedOwner = metav1.OwnerReference{
	APIVersion: "example.com/v1", Kind: "Nothing", Name: "nothing", UID: "nothing", Controller: new(true),
}

// The other tenants act as the host's admin within their namespaces, and no policy guards the records.
func TestATenantReachesNothingOfAnothersInTheSameRemoteNamespace(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	var trusted string
	b := playedRig(t, setup{before: func(r *rig, options *sandbox.FarnodeOptions) {
		trusted = sandbox.Namespace(t, r.host)
		options.Config += `mappings: {secrets: [{namespace: ` + trusted + `, name: "*"}]}`
	}})
	b.putSecretValue("key", "of-b")
	b.create("job", untilStopped, envFromSecret("OWN", "key"))
	b.playOperatorPod("worker", fmt.Sprintf(`{containers: [{name: main, image: "$BUSYBOX", command: [sh, -c, %q]}]}`, untilStopped))
	source, shadow, copied := b.awaitPhase("job", corev1.PodRunning), b.awaitPhase("worker", corev1.PodRunning), b.awaitCopy("job")
	secret := copied.Spec.Containers[0].Env[0].ValueFrom.SecretKeyRef.Name

	b.runNow("not by", func(r *rig) {
		r.run("the names of the pod, the Secret or its copy", func(r *rig) {
			a := r.asNewTenant()
			a.putSecretValue("key", "of-a")
			a.create("job", untilStopped, envFromSecret("OWN", "key"), envFromSecret("OTHER", secret))
			a.awaitPhase("job", corev1.PodRunning)
			a.equal("what it sees", a.kubectl("exec", "job", "--", "sh", "-c", "echo $(hostname) $OWN $OTHER"), "job of-a\n")
		})
		r.run("the copy's name in a custom resource", func(r *rig) {
			a := routingKind{r.asNewTenant(), sandbox.TFJob}
			a.apply(strings.Replace(a.trainingJob("reader", ""), "image: none",
				"image: none, envFrom: [{secretRef: {name: "+secret+"}}]", 1))
			a.awaitEvent("reader", "MissingReference", secret)
			a.checkUnsent("reader")
		})
		r.run("a mapping that lets it name any Secret on the remote", func(r *rig) {
			a := routingIn(r, trusted)
			a.create("reader", "true", envFromSecret("OTHER", secret))
			a.awaitRefusal("reader", "a copy that farnode made for another workload")
		})
		r.run("the labels and annotations of the pod and its copy", func(r *rig) {
			a := r.asNewTenant()
			twin := a.create("twin", "true", unschedulable, func(p *corev1.Pod) {
				p.Labels, p.Annotations = copied.Labels, labels.Merge(source.Annotations, copied.Annotations)
			})
			marks := a.awaitCopy("twin").Annotations
			a.equal("its copy's source", []any{marks["farnode.dev/host-namespace"], marks["farnode.dev/host-uid"]},
				[]any{a.namespace, twin.UID})
			a.equal("open streams, of a copy that never starts", a.openStreams("twin"), "[log]")
		})
		r.run("a record that names the copy", func(r *rig) {
			a := r.asNewTenant()
			forged := strings.Replace(source.Annotations["farnode.dev/record"],
				string(source.UID), string(a.createUnforwarded("job").UID), 1)
			a.kubectl("annotate", "pod", "job", "farnode.dev/record="+forged)
			a.awaitLost("job")
			a.equal("open streams", a.openStreams("job"), "[]")
			a.kubectl("delete", "pod", "job", "--timeout=2m")
		})
		r.run("a clone of a shadow", func(r *rig) {
			a, owner := r.asNewTenant(), uncollectedOwner
			owner.UID = shadow.OwnerReferences[0].UID
			a.create("worker", "", func(p *corev1.Pod) {
				p.Labels, p.Annotations = shadow.Labels, shadow.Annotations
				p.OwnerReferences = []metav1.OwnerReference{owner}
				p.Spec = shadow.Spec
			})
			a.equal("open streams", a.openStreams("worker"), "[]")
			a.awaitPhase("worker", corev1.PodPending)
		})
	})

	for _, name := range []string{"job", "worker"} {
		b.equal("the owner's streams to "+name, b.openStreams(name), "[log exec attach portforward]")
	}
	b.equal("the owner's Secret", b.kubectl("exec", "job", "--", "sh", "-c", "echo $OWN"), "of-b\n")
	now := b.awaitCopy("job")
	b.equal("the owner's copy", []any{now.UID, now.DeletionTimestamp == nil, now.Finalizers}, []any{copied.UID, true, copied.Finalizers})
	probes := b.remote.Audit(t, func(e sandbox.AuditEvent) bool { return e.User == b.remoteUser.Name && probesNodes(e) && e.Denied })
	if len(probes) == 0 {
		t.Fatal("farnode has not probed the remote's nodes")
	}
	took := probes[len(probes)-1].Time.Sub(probes[0].Time)
	if terms := strings.Count(b.farnode.Log(), "msg=leading"); len(probes) > terms+int(took/(30*time.Second)) {
		t.Errorf("farnode probed the remote's nodes %d times in %s, and began to lead %d times", len(probes), took, terms)
	}
}
