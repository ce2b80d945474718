package kinds

import "testing"

func TestACauseIsReadFromWhereATemplatePutsIt(t *testing.T) {
	condition := func(kind, reason, message string) map[string]any {
		return map[string]any{"type": kind, "status": "True", "reason": reason, "message": message}
	}
	want := Cause{Reason: "Refused", Message: "a: b"}
	for name, template := range map[string]map[string]any{
		"fields":     {"reason": "${reason}", "message": "${message}", "endTime": "${now}"},
		"in one":     {"state": map[string]any{"error": "farnode: ${reason}: ${message}"}},
		"conditions": {"conditions": []any{condition("Failed", "${reason}", "${message}")}},
	} {
		status := want.Fill(template)
		if conditions, ok := status["conditions"].([]any); ok {
			status["conditions"] = append(conditions, condition("Created", "Other", "other"))
		}
		if got := ReadCause(template, status); got != want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	operators := map[string]any{"error": "driver pod not found: gone"}
	if got := ReadCause(map[string]any{"error": "${reason}: ${message}"}, operators); got != (Cause{Message: "driver pod not found: gone"}) {
		t.Errorf("an operator's own words: got %+v", got)
	}
}
