package fault

import (
	"os"
	"regexp"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

// statusOnly are the words that farnode status uses where nothing has been reported.
var statusOnly = []string{
	"NotTaken", "Forwarding", "Forwarded", "Suspended", "Resuming", "NotReady", "Restarted", "NodeNotReady", "Stale", "Terminating", "Failed",
}

func TestTheDocsListExactlyTheReasonsThatThereAre(t *testing.T) {
	find := func(file, pattern string) []string {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var found []string
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			found = append(found, string(match[1]))
		}
		return found
	}
	declared := sets.New(find("reasons.go", `Reason = "(\w+)"`)...).Insert(statusOnly...)
	documented := sets.New(find("../../../docs/reference/reasons.md", "(?m)^\\| `(\\w+)` \\|")...)
	if missing := declared.Difference(documented); missing.Len() > 0 {
		t.Errorf("docs/reference/reasons.md has no row for %q", sets.List(missing))
	}
	if unknown := documented.Difference(declared); unknown.Len() > 0 {
		t.Errorf("docs/reference/reasons.md has rows for %q, which reasons.go lacks", sets.List(unknown))
	}
}
