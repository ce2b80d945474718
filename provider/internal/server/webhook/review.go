package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// maxReviewBytes is over twice the largest request that an API server takes.
const maxReviewBytes = 8 << 20

// ServeHTTP answers an AdmissionReview. It has no side effects, as dry runs come here too and callers are not authenticated.
// An object that it cannot change gets an HTTP error, which the host treats as it does a replica that is down.
func (m mutator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReviewBytes)).Decode(&review)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, "the review is too large", http.StatusRequestEntityTooLarge)
		return
	}
	if err != nil || review.Request == nil {
		http.Error(w, "the body is not an AdmissionReview", http.StatusBadRequest)
		return
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if response.Patch, err = m.patch(r.URL.Path, review.Request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if response.Patch != nil {
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	w.Header().Set("Content-Type", "application/json")
	// It fails only if the API server has gone.
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Response: response,
	})
}

// mayMutate repeats what the MutatingWebhookConfiguration selects, because somebody may have edited that.
func mayMutate(request *admissionv1.AdmissionRequest) bool {
	createsObject := request.Operation == admissionv1.Create && request.SubResource == ""
	return createsObject && request.Namespace != metav1.NamespaceSystem
}

func (m mutator) patch(path string, request *admissionv1.AdmissionRequest) ([]byte, error) {
	if !mayMutate(request) {
		return nil, nil
	}
	// The libraries' errors quote the object, which may hold secrets.
	before := &unstructured.Unstructured{}
	if before.UnmarshalJSON(request.Object.Raw) != nil {
		return nil, errors.New("the object is not a Kubernetes object")
	}
	after := before.DeepCopy()
	if m.mutate(path, schema.GroupVersionResource(request.Resource), after.Object) != nil {
		return nil, errors.New("the object's spec is malformed")
	}
	return jsonPatch(before.Object, after.Object)
}

// jsonPatch returns the patch that turns before into after, or nil if they are the same as JSON.
// Both are encoded here, so that a number that the request spelled otherwise, such as 1.0, is no change.
func jsonPatch(before, after map[string]any) ([]byte, error) {
	from, fromErr := json.Marshal(before)
	to, toErr := json.Marshal(after)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, fmt.Errorf("encoding the object: %w", err)
	}
	operations, err := jsonpatch.CreatePatch(from, to)
	if err != nil || len(operations) == 0 {
		return nil, err
	}
	return json.Marshal(operations)
}
