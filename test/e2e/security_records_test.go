package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/farnode/farnode/test/sandbox"
)

func TestTheShippedPolicyKeepsUsersFromForgingRecords(t *testing.T) {
	parallel(t)
	r := playedRig(t, setup{})
	r.applyShippedPolicy("record")
	user, err := dynamic.NewForConfig(r.host.ServiceAccount(t, r.namespace, "tenant", sandbox.Rule("*", "*", "*")).Config)
	r.must(err)
	annotate := func(resource schema.GroupVersionResource, name, key, json string, subresources ...string) error {
		_, err := user.Resource(resource).Namespace(r.namespace).Patch(t.Context(), name, types.MergePatchType,
			fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, key, json), metav1.PatchOptions{}, subresources...)
		return err
	}
	const key = "farnode.dev/record"
	denied := func(err error) error {
		return wantThat(err != nil && strings.Contains(err.Error(), "only farnode may write"), "a forged record gets the answer %v", err)
	}
	pods, attempt := corev1.SchemeGroupVersion.WithResource("pods"), 0

	local := r.create("local", "true", unschedulable, func(p *corev1.Pod) { p.Spec.NodeSelector = nil })
	sandbox.Eventually(t, func() error {
		attempt++
		return denied(annotate(pods, "local", key, fmt.Sprintf("%q", fmt.Sprintf(`{"uid":%q,"grace":%d}`, local.UID, attempt))))
	})

	// The policy is in force, and farnode's own writes pass it.
	r.create("job", "true", unschedulable)
	r.awaitCopy("job")
	r.createJob("job")
	routingKind{r, sandbox.TFJob}.awaitForwarded("job")
	for _, resource := range []schema.GroupVersionResource{pods, sandbox.TFJob.Resource} {
		get := func() metav1.Object {
			object, err := user.Resource(resource).Namespace(r.namespace).Get(t.Context(), "job", metav1.GetOptions{})
			r.must(err)
			return object
		}
		record, uid := get().GetAnnotations()[key], string(get().GetUID())
		changed := strings.Replace(record, r.node, "another", 1)
		escaped := strings.Replace(changed, uid, fmt.Sprintf(`\u%04x%s`, uid[0], uid[1:]), 1)
		for _, forged := range []string{changed, escaped} {
			r.must(denied(annotate(resource, "job", key, fmt.Sprintf("%q", forged))))
			if resource == pods {
				r.must(denied(annotate(resource, "job", key, fmt.Sprintf("%q", forged), "status")))
			}
		}
		r.must(annotate(resource, "job", "note", `"the user's own"`))
		r.must(annotate(resource, "job", key, "null"))
		sandbox.Eventually(t, func() error {
			return wantThat(get().GetAnnotations()[key] == record, "the erased record of the %s is not back", resource.Resource)
		})
	}
}
