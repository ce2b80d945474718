package e2e

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/farnode/farnode/test/sandbox"
)

var routingPods = corev1.SchemeGroupVersion.WithResource("pods")

func routingPod(name, labels string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {%s}}, "+
		"spec: {schedulerName: none, containers: [{name: main, image: none}]}}", name, labels)
}

// routingWithWebhook is a setup's before, for a config that enables farnode's webhook.
func routingWithWebhook(r *rig, options *sandbox.FarnodeOptions) {
	r.host.GrantClusterWide(r, r.hostUser, box.HostRules(r, r.node, "webhook: {enabled: true}")...)
	options.Config += fmt.Sprintf("\nwebhook: {enabled: true, port: %d}\n", sandbox.FreePort())
	routingUnregisterAtEnd(r, r.host, "farnode-"+r.node)
}

func routingUnregisterAtEnd(r *rig, c *sandbox.Cluster, name string) {
	r.Cleanup(func() {
		_ = c.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(context.Background(), name, metav1.DeleteOptions{})
	})
}

// removePolicies deletes those that farnode keeps, which no installation owns in a rig.
func (r *rig) removePolicies() {
	client, ours := r.host.Client.AdmissionregistrationV1(), metav1.ListOptions{LabelSelector: "farnode.dev/policy-of=" + r.node}
	_ = client.ValidatingAdmissionPolicyBindings().DeleteCollection(context.Background(), metav1.DeleteOptions{}, ours)
	_ = client.ValidatingAdmissionPolicies().DeleteCollection(context.Background(), metav1.DeleteOptions{}, ours)
}

// withoutPolicies is a setup's before. It gives farnode a role that lets it keep no admission policy, as an old installation has.
func withoutPolicies(r *rig, options *sandbox.FarnodeOptions) {
	r.hostUser = r.host.ServiceAccount(r, r.namespace, sandbox.UniqueName(r))
	r.host.GrantClusterWide(r, r.hostUser, slices.DeleteFunc(box.HostRules(r, r.node, ""), func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Resources, "validatingadmissionpolicies")
	})...)
	options.HostKubeconfig = r.hostUser.Kubeconfig
}

// revokeHostRights deletes the ClusterRoleBindings of farnode's account on the host.
func (r *rig) revokeHostRights() {
	r.Helper()
	client := r.host.Client.RbacV1().ClusterRoleBindings()
	bindings, err := client.List(r.Context(), metav1.ListOptions{})
	r.must(err)
	for _, binding := range bindings.Items {
		if len(binding.Subjects) == 1 && binding.Subjects[0].Name == r.hostUser.Name {
			r.must(client.Delete(r.Context(), binding.Name, metav1.DeleteOptions{}))
		}
	}
}

// A routingHook is somebody else's webhook, for the creations in one namespace.
type routingHook struct {
	cluster   *sandbox.Cluster
	namespace string
	resource  schema.GroupVersionResource
	// labels select the objects.
	labels string
	// spec returns an object's new spec. An error refuses the object.
	spec func(object []byte) (any, error)
	// path is the part that spec replaces, if it is not the spec. With onUpdates, later writes pass through the hook too.
	path      string
	onUpdates bool
	// pod is for a hook that changes a pod's metadata too. It takes the place of spec.
	pod func(*corev1.Pod) error
}

func (h routingHook) start(r *rig) {
	r.Helper()
	pair, err := h.cluster.CA.Server(box.Address())
	r.must(err)
	certificate, err := pair.TLS()
	r.must(err)
	listener, err := net.Listen("tcp", net.JoinHostPort(box.Address(), "0"))
	r.must(err)
	server := &httptest.Server{
		Listener: listener, Config: &http.Server{Handler: h}, TLS: &tls.Config{Certificates: []tls.Certificate{certificate}},
	}
	server.StartTLS()
	r.Cleanup(server.Close)

	name, operations := sandbox.UniqueName(r), "CREATE"
	if h.onUpdates {
		operations += ", UPDATE"
	}
	routingUnregisterAtEnd(r, h.cluster, name)
	h.cluster.Apply(r, "",
		fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %s},
  webhooks: [{name: test.example.com, clientConfig: {url: %q, caBundle: %q}, admissionReviewVersions: [v1], sideEffects: NoneOnDryRun,
    timeoutSeconds: 30,
    rules: [{operations: [%s], apiGroups: [%q], apiVersions: [%s], resources: [%s]}],
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}, objectSelector: {matchLabels: {%s}}}]}`,
			name, server.URL, base64.StdEncoding.EncodeToString(h.cluster.CA.Cert),
			operations, h.resource.Group, h.resource.Version, h.resource.Resource, h.namespace, h.labels))
}

func (h routingHook) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID}
	var err error
	response.Patch, err = h.patch(review.Request.Object.Raw)
	response.Allowed = err == nil
	if response.Allowed {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	} else {
		response.Result = &metav1.Status{Message: err.Error()}
	}
	review.Request, review.Response = nil, response
	_ = json.NewEncoder(w).Encode(review)
}

func (h routingHook) patch(object []byte) ([]byte, error) {
	set := func(path string, value any) map[string]any {
		return map[string]any{"op": "add", "path": path, "value": value}
	}
	if h.pod == nil {
		spec, err := h.spec(object)
		if err != nil {
			return nil, err
		}
		return json.Marshal([]map[string]any{set(cmp.Or(h.path, "/spec"), spec)})
	}
	var pod corev1.Pod
	if err := json.Unmarshal(object, &pod); err != nil {
		return nil, err
	}
	if err := h.pod(&pod); err != nil {
		return nil, err
	}
	return json.Marshal([]map[string]any{set("/metadata", pod.ObjectMeta), set("/spec", pod.Spec)})
}

// routingAwaitAdmission waits until the result or the error of a dry run holds text: admission follows its configuration with a lag.
func routingAwaitAdmission(r *rig, c *sandbox.Cluster, namespace string, resource schema.GroupVersionResource, manifest, text string) {
	r.Helper()
	var object unstructured.Unstructured
	r.must(yaml.Unmarshal([]byte(r.expand(manifest)), &object))
	sandbox.Eventually(r, func() error {
		result, err := c.Dynamic.Resource(resource).Namespace(namespace).
			Create(r.Context(), &object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if got := fmt.Sprint(result, err); !strings.Contains(got, text) {
			return fmt.Errorf("a dry run gives %s, with no %q", got, text)
		}
		return nil
	})
}
