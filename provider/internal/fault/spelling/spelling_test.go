package spelling

import "testing"

func TestHintSuggestsANearWordOrListsThemAll(t *testing.T) {
	known := []string{"node-name", "namespace", "spark"}
	const all = "choose from node-name, namespace, spark"
	for word, want := range map[string]string{
		"sprak":            `did you mean "spark"?`,
		"NODE_NAME":        `did you mean "node-name"?`,
		"namspace":         `did you mean "namespace"?`,
		"sparkapplication": `did you mean "spark"?`,
		"node":             `did you mean "node-name"?`,
		"no":               all,
		"volcano":          all,
		"":                 all,
	} {
		if got := Hint(word, known); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
