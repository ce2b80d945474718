package workload

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
)

func TestUnsentChangesStayWithTheEditThatMadeThem(t *testing.T) {
	var known []sets.Set[string]
	for _, c := range []struct {
		unsent map[string]any
		want   string
	}{
		{map[string]any{"b": 1, "c": 1}, "[b, c]"},
		{map[string]any{"a": 1, "b": 1, "c": 1}, "[b, c a]"},
		{map[string]any{"a": 1, "b": 2, "c": 1}, "[b, c a b]"},
		{map[string]any{"a": 1, "b": 3, "c": 1}, "[b, c a b]"},
		{map[string]any{"b": 2}, "[b]"},
	} {
		var edits [][]merge.Change
		edits, known = groupByEdit(merge.Changes(nil, c.unsent), known)
		var got []string
		for _, edit := range edits {
			got = append(got, placesOf(edit))
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%v: got the edits %q, want %s", c.unsent, got, c.want)
		}
	}
}

func TestOnlyAJobsOwnAnswerCounts(t *testing.T) {
	for text, want := range map[string]answer{
		"": {1, ""}, "own/3/": {3, ""}, "own/4/abc": {4, "abc"}, "other/4/abc": {1, ""}, "4/abc": {1, ""}, "own/many/": {1, ""},
	} {
		host := &metav1.ObjectMeta{UID: "own", Annotations: map[string]string{marks.AnsweredAnnotation: text}}
		if got := answerOf(host); got != want {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}
