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

// A kindsRig is a rig for custom resources and their shadows.
type kindsRig struct {
	*rig
	// selector is the entry of a nodeSelector that selects the node.
	selector string
}

func newKindsRig(t *testing.T, host, remote *sandbox.Cluster, plugins, config string) kindsRig {
	t.Helper()
	r := newRig(t, setup{host: host, remote: remote, plugins: plugins, config: config})
	return kindsRig{r, "farnode.dev/cluster: " + r.node}
}

func (r kindsRig) run(name string, test func(kindsRig)) {
	r.rig.run(name, func(sub *rig) { test(kindsRig{sub, r.selector}) })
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

func (r kindsRig) awaitJobCopy(job kindsJob) (copied *unstructured.Unstructured) {
	r.Helper()
	sandbox.Eventually(r, func() (err error) {
		copied, err = r.onRemote(job)
		if err != nil {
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
	r.must(query.Parse(template))
	sandbox.Within(r, 2*sandbox.Timeout, func() error {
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
