package chaos

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/test/chaos/check"
	"github.com/farnode/farnode/test/sandbox"
)

const refusal = "the chaos run refuses this"

const webhookManifest = `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %s},
  webhooks: [{name: admission.chaos.test, clientConfig: {url: %q, caBundle: %q}, admissionReviewVersions: [v1],
    sideEffects: NoneOnDryRun, timeoutSeconds: 30,
    rules: [{operations: [CREATE, UPDATE], apiGroups: ["", kubeflow.org], apiVersions: [v1], resources: [pods, tfjobs]}],
    namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [%s]}]},
    objectSelector: {matchExpressions: [{key: %s, operator: Exists}]},
    matchConditions: [{name: not-the-stranger, expression: "request.userInfo.username != '%s'"}]}]}`

// chooseAdmission returns the zero Admission if the run's faults do not include the one that it draws.
func (r *run) chooseAdmission(random *rand.Rand) check.Admission {
	name, chosen := "mutating-admission", check.Admission{
		Action: oneOf(random, check.DropLabels, check.ReplaceAnnotations),
		Writes: oneOf(random, check.Creation, check.FirstUpdate, check.EveryWrite),
	}
	if oneIn(random, 4) {
		name, chosen = "refusing-admission", check.Admission{Action: check.Refuse, Writes: oneOf(random, check.Creation, check.FirstUpdate)}
	}
	if !r.faults.MatchString(name) {
		return check.Admission{}
	}
	return chosen
}

// webhook is somebody else's admission on the remote. It does to each copy what the copy's label says.
type webhook struct {
	// updated holds, as keys, the UIDs of the copies that have had their first update.
	updated sync.Map
	// struck counts the writes that it changed or refused.
	struck atomic.Int64
}

// startWebhook returns when the webhook is in force.
func (r *run) startWebhook() {
	pair, err := r.remote.CA.Server(box.Address())
	r.must(err)
	certificate, err := pair.TLS()
	r.must(err)
	listener, err := net.Listen("tcp", box.Address()+":0")
	r.must(err)
	server := &httptest.Server{
		Listener: listener, Config: &http.Server{Handler: &r.webhook}, TLS: &tls.Config{Certificates: []tls.Certificate{certificate}},
	}
	server.StartTLS()
	r.Cleanup(server.Close)
	r.remote.Apply(r, "", fmt.Sprintf(webhookManifest, r.name, server.URL, base64.StdEncoding.EncodeToString(r.remote.CA.Cert),
		strings.Join(r.remoteNamespaces(), ", "), check.AdmissionLabel, r.stranger.name))

	probe := &unstructured.Unstructured{Object: body(podKind, "", "")}
	probe.SetName("probe")
	probe.SetLabels(map[string]string{check.AdmissionLabel: check.Admission{Action: check.Refuse, Writes: check.Creation}.String()})
	probe.SetGroupVersionKind(resources[podKind].GroupVersion().WithKind(podKind))
	pods, dryRun := r.remote.Dynamic.Resource(resources[podKind]).Namespace(r.name), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	sandbox.Eventually(r, func() error {
		_, err := pods.Create(r.ctx, probe, dryRun)
		if answer := fmt.Sprint(err); !strings.Contains(answer, refusal) {
			return fmt.Errorf("the webhook is not in force, as a dry run gives %s", answer)
		}
		return nil
	})
	r.webhook.struck.Store(0)
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var review admissionv1.AdmissionReview
	err := json.NewDecoder(request.Body).Decode(&review)
	if err == nil {
		review.Response, err = h.admit(review.Request)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Request = nil
	_ = json.NewEncoder(w).Encode(review)
}

func (h *webhook) admit(request *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	response, o := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}, &check.Object{}
	if err := json.Unmarshal(request.Object.Raw, o); err != nil || !h.actsOn(request.Operation, o) {
		return response, err
	}
	h.struck.Add(1)
	path, kept := "/metadata/labels", withoutMarks(o.Labels)
	switch o.Admission().Action {
	case check.Refuse:
		response.Allowed, response.Result = false, &metav1.Status{Code: http.StatusForbidden, Message: refusal}
		return response, nil
	case check.ReplaceAnnotations:
		path, kept = "/metadata/annotations", withoutMarks(o.Annotations)
	}
	patch, err := json.Marshal([]fields{{"op": "add", "path": path, "value": kept}})
	response.Patch, response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	return response, err
}

func (h *webhook) actsOn(operation admissionv1.Operation, o *check.Object) bool {
	writes := o.Admission().Writes
	if operation == admissionv1.Create || writes != check.FirstUpdate {
		atCreation := operation == admissionv1.Create && writes == check.Creation
		return atCreation || writes == check.EveryWrite
	}
	_, before := h.updated.LoadOrStore(o.UID, nil)
	return !before
}

func isMark(key string) bool { return strings.HasPrefix(key, "farnode.dev/") }

func withoutMarks(all map[string]string) map[string]string {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key, _ string) bool { return isMark(key) })
	return kept
}
