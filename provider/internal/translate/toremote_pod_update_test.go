package translate

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
)

func TestAChangeToAPodSendsThatChangeAlone(t *testing.T) {
	const spec = "{containers: [{name: a, image: old}, {name: b, image: old}]}"
	for name, c := range map[string]struct {
		change func(*corev1.Pod)
		want   []string
	}{
		"a label of the host's": {func(p *corev1.Pod) { p.Labels = map[string]string{"kueue.x-k8s.io/a": "b"} }, nil},
		"a label":               {func(p *corev1.Pod) { p.Labels = map[string]string{"a": "b"} }, []string{`"labels":{"a":"b"}`}},
		"an image": {
			func(p *corev1.Pod) { p.Spec.Containers[1].Image = "new" }, []string{`"containers":[{"name":"a"},{"name":"b","image":"new"}]`},
		},
		"a deadline":   {func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(5)) }, []string{`"activeDeadlineSeconds":5`}},
		"a toleration": {func(p *corev1.Pod) { p.Spec.Tolerations = []corev1.Toleration{{Key: "k"}} }, []string{`"tolerations":[{"key":"k"}]`}},
		"a resize": {
			func(p *corev1.Pod) { p.Spec.Containers[0].Resources = zeroResources() }, []string{`"name":"a","resources"`, marks.SentAnnotation},
		},
	} {
		r, host := eastRules(), podWith(t, spec)
		copied := must(r.Pod(host)).Object
		copied.UID = "c"
		c.change(host)
		var patches []PodPatch
		for _, change := range r.PodChanges() {
			patches = append(patches, must(change(host, copied))...)
		}
		checkSame(t, name+" leaves the copy current", r.PodIsCurrent(host, copied), c.want == nil)
		if len(patches) != len(c.want) {
			t.Fatalf("%s: got the patches %s", name, patches)
		}
		for i, patch := range patches {
			if text := string(patch.Data); !strings.Contains(text, c.want[i]) || !strings.Contains(text, `"uid":"c"`) {
				t.Errorf("%s: %s lacks %s, or the copy's UID", name, text, c.want[i])
			}
		}
	}
}
