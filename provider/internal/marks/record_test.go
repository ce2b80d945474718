package marks

import (
	"reflect"
	"testing"
)

func TestARecordGainsEachReferenceOnce(t *testing.T) {
	whole, part := Reference{Secret, "s", nil}, Reference{Secret, "s", []string{"k"}}
	got := Record{References: []Reference{whole}}.With(part, whole, part).References
	if want := []Reference{whole, part}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
