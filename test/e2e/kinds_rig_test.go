package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/jsonpath"

	"github.com/farnode/farnode/test/sandbox"
)

// A kindsRig is one farnode between a host namespace and a remote namespace of another name.
type kindsRig struct {
	*testing.T
	host, remote               *sandbox.Cluster
	namespace, remoteNamespace string
	// selector is the entry of a nodeSelector that selects the node.
	selector string
	node     string
}

func newKindsRig(t *testing.T, host, remote *sandbox.Cluster, plugins, config string) kindsRig {
	t.Helper()
	r := kindsRig{T: t, host: host, remote: remote, namespace: sandbox.Namespace(t, host), remoteNamespace: sandbox.Namespace(t, remote)}
	r.node = box.StartFarnode(t, sandbox.FarnodeOptions{
		HostKubeconfig: host.Admin(t).Kubeconfig, RemoteKubeconfig: remote.Admin(t).Kubeconfig,
		Config: fmt.Sprintf("apiVersion: farnode.dev/v1alpha1\nkind: Config\nhost: {namespaces: [%s]}\n%s", r.namespace, config),
		Flags:  []string{"--enabled-plugins", plugins, "--remote-namespace", r.remoteNamespace},
	}).NodeName
	r.selector = "farnode.dev/cluster: " + r.node
	return r
}

// run starts a parallel subtest that shares the rig.
func (r kindsRig) run(name string, test func(kindsRig)) {
	r.Run(name, func(t *testing.T) {
		t.Parallel()
		r.T = t
		test(r)
	})
}

func (r kindsRig) kubectl(args ...string) string {
	r.Helper()
	return r.host.Kubectl(r, append([]string{"--namespace", r.namespace}, args...)...)
}

// A kindsJob is a custom resource on the host.
type kindsJob struct {
	*unstructured.Unstructured
	resource schema.GroupVersionResource
}

// submit creates the objects of a manifest on the host, and returns the last.
func (r kindsRig) submit(resource schema.GroupVersionResource, manifest string) kindsJob {
	r.Helper()
	objects := r.host.Apply(r, r.namespace, manifest)
	return kindsJob{objects[len(objects)-1], resource}
}

func (r kindsRig) onHost(job kindsJob) (*unstructured.Unstructured, error) {
	return r.host.Dynamic.Resource(job.resource).Namespace(r.namespace).Get(r.Context(), job.GetName(), metav1.GetOptions{})
}

func (r kindsRig) onRemote(job kindsJob) (*unstructured.Unstructured, error) {
	return r.remote.Dynamic.Resource(job.resource).Namespace(r.remoteNamespace).Get(r.Context(), job.GetName(), metav1.GetOptions{})
}

func (r kindsRig) awaitCopy(job kindsJob) (copied *unstructured.Unstructured) {
	r.Helper()
	sandbox.Eventually(r, func() (err error) {
		if copied, err = r.onRemote(job); err != nil {
			source, _ := r.onHost(job)
			return fmt.Errorf("%w; the host has %v", err, source)
		}
		return nil
	})
	return copied
}

// awaitStatus waits until a JSONPath template over the host's status matches want, in full.
func (r kindsRig) awaitStatus(job kindsJob, template, want string) {
	r.Helper()
	query, pattern := jsonpath.New("").AllowMissingKeys(true), regexp.MustCompile("(?s)^"+want+"$")
	if err := query.Parse(template); err != nil {
		r.Fatal(err)
	}
	sandbox.Within(r, 2*sandbox.Patience, func() error {
		source, err := r.onHost(job)
		if err != nil {
			return err
		}
		var got strings.Builder
		if err := query.Execute(&got, source.Object["status"]); err != nil || !pattern.MatchString(got.String()) {
			return fmt.Errorf("%s is not %s in %v", template, want, source.Object["status"])
		}
		return nil
	})
}

// awaitMirror is awaitStatus for a status that the host must have whole from the copy.
func (r kindsRig) awaitMirror(job kindsJob, template, want string) {
	r.Helper()
	r.awaitStatus(job, template, want)
	sandbox.Eventually(r, func() error {
		source, hostErr := r.onHost(job)
		copied, remoteErr := r.onRemote(job)
		if err := errors.Join(hostErr, remoteErr); err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(source.Object["status"], copied.Object["status"]) {
			return fmt.Errorf("the host has the status %v, and the copy %v", source.Object["status"], copied.Object["status"])
		}
		return nil
	})
}
