package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"time"
	"unicode"

	"github.com/sirupsen/logrus"
	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// maxReviewBytes is over twice the largest request that an API server takes.
const maxReviewBytes = 8 << 20

// reviewer answers AdmissionReviews, and allows every object.
type reviewer struct {
	node    string
	mutate  func(ctx context.Context, req Request) error
	timeout time.Duration
	log     logrus.FieldLogger
}

func (rv *reviewer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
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
	w.Header().Set("Content-Type", "application/json")
	// It fails only if the API server has gone.
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Response: rv.respond(r.Context(), review.Request),
	})
}

func (rv *reviewer) respond(ctx context.Context, request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
	if !mayMutate(request) {
		return response
	}
	patch, err := rv.patchInTime(ctx, request)
	switch {
	case err != nil:
		rv.log.WithError(err).WithFields(logrus.Fields{
			"resource": request.Resource.Resource, "namespace": request.Namespace, "name": request.Name,
		}).Warn("Admitted an object unchanged")
		response.Warnings = []string{oneLine(fmt.Sprintf("farnode %s left this object unchanged: %v", rv.node, err))}
	case patch != nil:
		response.Patch = patch
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	}
	return response
}

// mayMutate repeats what the MutatingWebhookConfiguration selects, because somebody may have edited that.
func mayMutate(request *admissionv1.AdmissionRequest) bool {
	createsObject := request.Operation == admissionv1.Create && request.SubResource == ""
	return createsObject && request.Namespace != metav1.NamespaceSystem
}

// patchInTime returns even if the mutation panics or ignores its context.
func (rv *reviewer) patchInTime(ctx context.Context, request *admissionv1.AdmissionRequest) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, rv.timeout)
	defer cancel()
	type result struct {
		patch []byte
		err   error
	}
	done := make(chan result, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				rv.log.WithField("stack", string(debug.Stack())).Errorf("Panic in the admission webhook: %v", cause)
				done <- result{err: errors.New("internal error; see farnode's log")}
			}
		}()
		patch, err := rv.patch(ctx, request)
		done <- result{patch, err}
	}()
	select {
	case r := <-done:
		return r.patch, r.err
	case <-ctx.Done():
		return nil, fmt.Errorf("no decision within %s", rv.timeout)
	}
}

func (rv *reviewer) patch(ctx context.Context, request *admissionv1.AdmissionRequest) ([]byte, error) {
	before := &unstructured.Unstructured{}
	if before.UnmarshalJSON(request.Object.Raw) != nil {
		// The decoder's error quotes the object, which may hold secrets.
		return nil, errors.New("it is not a Kubernetes object")
	}
	after := before.DeepCopy()
	err := rv.mutate(ctx, Request{
		Resource:  schema.GroupVersionResource(request.Resource),
		Namespace: request.Namespace,
		Object:    after,
	})
	if err != nil {
		return nil, err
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

// oneLine makes text fit for a warning: the API server drops one that has a
// control character.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || unicode.IsControl(r) }), " ")
}
