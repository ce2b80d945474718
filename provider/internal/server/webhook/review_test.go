package webhook

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
)

func reviewOf(operation, namespace string) string {
	return fmt.Sprintf(`{"request":{"uid":"u","operation":%q,"namespace":%q,"resource":{"version":"v1","resource":"pods"},
		"object":{"apiVersion":"v1","kind":"Pod","spec":{"big":9007199254740993,"real":1.0}}}}`, operation, namespace)
}

func answer(t *testing.T, body string) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	testMutator.ServeHTTP(recorder, httptest.NewRequestWithContext(t.Context(), "POST", "/", strings.NewReader(body)))
	return recorder
}

func TestOnlyANewObjectOutsideKubeSystemIsPatched(t *testing.T) {
	create := reviewOf("CREATE", "team")
	for body, patch := range map[string]string{
		create:                            `[{"op":"add","path":"/spec/nodeSelector","value":{"farnode.dev/cluster":"east"}}]`,
		reviewOf("UPDATE", "team"):        "",
		reviewOf("CREATE", "kube-system"): "",
		strings.Replace(create, `"uid"`, `"subResource":"binding","uid"`, 1): "",
	} {
		var review admissionv1.AdmissionReview
		check(t, json.Unmarshal(answer(t, body).Body.Bytes(), &review))
		r := review.Response
		if review.Kind != "AdmissionReview" || !r.Allowed || r.UID != "u" || string(r.Patch) != patch {
			t.Errorf("%s: got %v with patch %s", body, r, r.Patch)
		}
	}
}

func TestWhatCannotBeChangedIsNotAdmittedUnchanged(t *testing.T) {
	create := reviewOf("CREATE", "team")
	for body, want := range map[string]int{
		"": 400, "{}": 400, "[": 400, strings.Repeat(" ", maxReviewBytes) + "{}": 413,
		strings.Replace(create, `"kind"`, `"sort"`, 1):        400,
		strings.Replace(create, `"big"`, `"nodeSelector"`, 1): 400,
	} {
		if got := answer(t, body); got.Code != want || strings.Contains(got.Body.String(), "9007") {
			t.Errorf("%.10q: got %d with %q, want %d and nothing of the object", body, got.Code, got.Body, want)
		}
	}
}
