package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

// A routingKind is a rig for the objects of one kind. Where the remote has no operator for it, the test plays one.
type routingKind struct {
	*rig
	kind sandbox.Kind
}

// routingIn returns the same farnode, seen from another host namespace.
func routingIn(r *rig, namespace string) *rig {
	other := *r
	other.namespace = namespace
	return &other
}

const routingSelected = "farnode.dev/cluster: $NODE"

func routingRayJob(name, labels, headSelector, workerSelector string) string {
	return fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: %s, labels: {%s}}, spec: {entrypoint: ls, rayClusterSpec: {
  headGroupSpec: {template: {spec: {nodeSelector: {%s}, containers: [{name: ray, image: none}]}}},
  workerGroupSpecs: [{groupName: workers, replicas: 1, template: {spec: {nodeSelector: {%s}, containers: [{name: ray, image: none}]}}}]}}}`,
		name, labels, headSelector, workerSelector)
}

func routingSparkJob(name, labels, driver string) string {
	return fmt.Sprintf(`{apiVersion: sparkoperator.k8s.io/v1beta2, kind: SparkApplication, metadata: {name: %s, labels: {%s}},
  spec: {type: Python, sparkVersion: 4.1.2, mainApplicationFile: "local:///job.py", driver: {%s}, executor: {}}}`, name, labels, driver)
}

// trainingJob returns a PyTorchJob or TFJob that selects the node, with further fields in its spec.
func (k routingKind) trainingJob(name, fields string) string {
	return fmt.Sprintf(`{apiVersion: kubeflow.org/v1, kind: %s, metadata: {name: %s, labels: {%s}},
  spec: {%sReplicaSpecs: {Worker: {template: {spec: {containers: [{name: main, image: none}]}}}}, %s}}`,
		k.kind.Name, name, routingSelected, strings.TrimSuffix(k.kind.Resource.Resource, "jobs"), fields)
}

func (k routingKind) source(name string) (*unstructured.Unstructured, error) {
	return k.host.Dynamic.Resource(k.kind.Resource).Namespace(k.namespace).Get(k.Context(), name, metav1.GetOptions{})
}

func (k routingKind) copyOf(name string) (*unstructured.Unstructured, error) {
	return k.remote.Dynamic.Resource(k.kind.Resource).Namespace(k.remoteNamespace).Get(k.Context(), name, metav1.GetOptions{})
}

// awaitForwarded waits until the host object has a copy on record, and returns that copy.
func (k routingKind) awaitForwarded(name string) (copied *unstructured.Unstructured) {
	k.Helper()
	sandbox.Eventually(k, func() error {
		source, err := k.source(name)
		if err != nil {
			return err
		}
		copied, err = k.copyOf(name)
		if err != nil || !strings.Contains(source.GetAnnotations()["farnode.dev/record"], string(copied.GetUID())) {
			return errors.Join(err, fmt.Errorf("%s has no copy on record, and the status %v", name, source.Object["status"]))
		}
		return nil
	})
	return copied
}

func (k routingKind) checkUnsent(name string) {
	k.Helper()
	if _, err := k.copyOf(name); !apierrors.IsNotFound(err) {
		k.Errorf("%s must have no copy: %v", name, cmp.Or(err, errors.New("it has one")))
	}
}

// checkUntouched fails if farnode has sent a host object, or written to it.
func (k routingKind) checkUntouched(name string) {
	k.Helper()
	k.checkUnsent(name)
	k.equal("farnode's writes to "+name, routingWrites(k.rig, k.host, k.hostUser.Name, k.namespace, k.kind.Resource.Resource, name), "[]")
}

// await waits until a field of what get returns, as JSON, holds a match of the pattern.
func (k routingKind) await(get func(string) (*unstructured.Unstructured, error), name, field, pattern string) {
	k.Helper()
	sandbox.Eventually(k, func() error {
		object, err := get(name)
		if err != nil {
			return err
		}
		if text := k.field(object, field); !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("%s of %s is %s, which does not match %s", field, name, text, pattern)
		}
		return nil
	})
}

func (k routingKind) awaitStatus(name, pattern string) {
	k.Helper()
	k.await(k.source, name, "status", pattern)
}

// field returns the JSON at a dotted path, with sorted keys.
func (k routingKind) field(object *unstructured.Unstructured, path string) string {
	k.Helper()
	value, _, err := unstructured.NestedFieldNoCopy(object.Object, strings.Split(path, ".")...)
	k.must(err)
	text, err := json.Marshal(value)
	k.must(err)
	return string(text)
}

// change sets one field of a host object.
func (k routingKind) change(name, path, value string) {
	k.Helper()
	_, err := k.host.Dynamic.Resource(k.kind.Resource).Namespace(k.namespace).Patch(k.Context(), name, types.JSONPatchType,
		fmt.Appendf(nil, `[{"op": "add", "path": %q, "value": %s}]`, path, value), metav1.PatchOptions{})
	k.must(err)
}

// report replaces the copy's status, as its operator would, and waits until the host has the same.
func (k routingKind) report(name, status string) {
	k.Helper()
	copied, err := k.remote.Dynamic.Resource(k.kind.Resource).Namespace(k.remoteNamespace).Patch(k.Context(), name, types.JSONPatchType,
		fmt.Appendf(nil, `[{"op": "add", "path": "/status", "value": %s}]`, status),
		metav1.PatchOptions{FieldValidation: "Strict"}, "status")
	k.must(err)
	k.awaitStatus(name, "^"+regexp.QuoteMeta(k.field(copied, "status"))+"$")
}

func (k routingKind) remove(name string) {
	k.Helper()
	k.must(k.host.Dynamic.Resource(k.kind.Resource).Namespace(k.namespace).Delete(k.Context(), name, metav1.DeleteOptions{}))
}

// routingWrites returns the verbs of a user's successful writes to one object, or to any if name is empty.
func routingWrites(r *rig, c *sandbox.Cluster, user, namespace, resource, name string) (verbs []string) {
	r.Helper()
	for _, e := range c.Audit(r, func(e sandbox.AuditEvent) bool {
		wrote := e.User == user && e.IsWrite() && e.Code < 300
		inScope := e.Object.Namespace == namespace && e.Object.Resource == resource
		named := name == "" || name == e.Object.Name
		return wrote && inScope && named
	}) {
		verbs = append(verbs, e.Verb)
	}
	return verbs
}

func routingAwaitLog(r *rig, text string) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		if !strings.Contains(r.farnode.Log(), text) {
			return fmt.Errorf("farnode has not logged %q", text)
		}
		return nil
	})
}
