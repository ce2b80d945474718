package references

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestACopyIsPutRightUnlessTheRemotesAdmissionMadeItSo(t *testing.T) {
	owner, word := marks.Owner{Host: "host", Node: "east"}, func(value string) map[string][]byte { return map[string][]byte{"word": []byte(value)} }
	source := &content{
		source:  marks.Source{NamespacedName: types.NamespacedName{Namespace: "team", Name: "key"}, UID: "source"},
		version: "5", secretType: corev1.SecretTypeOpaque, binary: word("right"),
	}
	stored := func(edit func(*corev1.Secret)) storedCopy {
		secret := &corev1.Secret{Type: source.secretType, Data: source.binary, ObjectMeta: metav1.ObjectMeta{
			Name: owner.ReferenceName("team", marks.Reference{Kind: marks.Secret, Name: "key"}), UID: "copy",
			Annotations: map[string]string{marks.SentAnnotation: source.revision()},
		}}
		owner.Stamp(secret, string(marks.Secret), source.source)
		edit(secret)
		read, _ := storedSecret(secret, nil)
		return read
	}
	admit := func(s *corev1.Secret) { s.Data = word("admitted") }
	good := goodCopyOf(stored(admit), source)
	for name, c := range map[string]struct {
		edit func(*corev1.Secret)
		want action
	}{
		"as the source has it":      {func(*corev1.Secret) {}, leaveCurrent},
		"as a webhook made it":      {admit, leaveCurrent},
		"with another's label":      {func(s *corev1.Secret) { s.Labels["theirs"] = "a" }, leaveCurrent},
		"edited":                    {func(s *corev1.Secret) { s.Data = word("wrong") }, update},
		"emptied":                   {func(s *corev1.Secret) { s.Data = nil }, update},
		"edited and made immutable": {func(s *corev1.Secret) { s.Data, s.Immutable = word("wrong"), new(true) }, recreate},
		"of another type":           {func(s *corev1.Secret) { s.Type = "theirs" }, recreate},
		"replaced":                  {func(s *corev1.Secret) { s.Labels, s.Annotations = nil, nil }, update},
		"a stranger's":              {func(s *corev1.Secret) { s.Labels, s.Annotations, s.UID = nil, nil, "other" }, leaveForeign},
	} {
		if got := good.actionFor(stored(c.edit), marks.Secret, owner, source); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
