package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
)

func reviewOf(operation, namespace string) string {
	return fmt.Sprintf(`{"request":{"uid":"u","operation":%q,"namespace":%q,"resource":{"version":"v1","resource":"pods"},
		"object":{"apiVersion":"v1","kind":"Pod","spec":{"big":9007199254740993,"real":1.0}}}}`, operation, namespace)
}

func mark(_ context.Context, req Request) error {
	req.Object.Object["seen"] = []string{req.Namespace, req.Resource.Resource}
	return nil
}

func TestEveryObjectIsAllowed(t *testing.T) {
	create := reviewOf("CREATE", "team")
	for name, c := range map[string]struct {
		review         string
		mutate         func(context.Context, Request) error
		patch, warning string
	}{
		"changed":       {create, mark, `[{"op":"add","path":"/seen","value":["team","pods"]}]`, ""},
		"left":          {create, func(context.Context, Request) error { return nil }, "", ""},
		"update":        {reviewOf("UPDATE", "team"), mark, "", ""},
		"kube-system":   {reviewOf("CREATE", "kube-system"), mark, "", ""},
		"subresource":   {strings.Replace(create, `"uid"`, `"subResource":"binding","uid"`, 1), mark, "", ""},
		"not an object": {strings.Replace(create, `"kind"`, `"sort"`, 1), mark, "", "it is not a Kubernetes object"},
		"error": {create, func(ctx context.Context, req Request) error {
			return errors.Join(mark(ctx, req), errors.New("two\nlines"))
		}, "", "two lines"},
		"panic": {create, func(context.Context, Request) error { panic("oops") }, "", "internal error; see farnode's log"},
		"hang":  {create, func(context.Context, Request) error { <-t.Context().Done(); return nil }, "", "no decision within 500ms"},
	} {
		t.Run(name, func(t *testing.T) {
			recorder := httptest.NewRecorder()
			rv := &reviewer{node: "east", mutate: c.mutate, timeout: 500 * time.Millisecond, log: quiet()}
			rv.ServeHTTP(recorder, httptest.NewRequestWithContext(t.Context(), "POST", "/", strings.NewReader(c.review)))
			var review admissionv1.AdmissionReview
			check(t, json.Unmarshal(recorder.Body.Bytes(), &review))
			r := review.Response
			warning := strings.TrimPrefix(strings.Join(r.Warnings, ""), "farnode east left this object unchanged: ")
			if review.Kind != "AdmissionReview" || !r.Allowed || r.UID != "u" || string(r.Patch) != c.patch || warning != c.warning {
				t.Errorf("got %s with patch %s", recorder.Body, r.Patch)
			}
		})
	}
}

func TestWhatIsNoReviewIsRefused(t *testing.T) {
	for body, want := range map[string]int{"": 400, "{}": 400, "[": 400, strings.Repeat(" ", maxReviewBytes) + "{}": 413} {
		recorder := httptest.NewRecorder()
		(&reviewer{}).ServeHTTP(recorder, httptest.NewRequestWithContext(t.Context(), "POST", "/", strings.NewReader(body)))
		if recorder.Code != want {
			t.Errorf("%.10q: got %d, want %d", body, recorder.Code, want)
		}
	}
}
