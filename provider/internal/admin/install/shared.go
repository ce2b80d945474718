package install

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/farnode/farnode/provider/internal/marks"
)

// sharedMeta names a policy after what it says, so no node ever changes what another relies on.
func (p Plan) sharedMeta(role string, spec admissionv1.ValidatingAdmissionPolicySpec) metav1.ObjectMeta {
	text, err := json.Marshal(spec)
	utilruntime.Must(err)
	return metav1.ObjectMeta{
		Name:   Name("shared-" + role + "-" + marks.Digest(10, string(text))),
		Labels: map[string]string{AppLabel: marks.Manager, marks.SharerPrefix + p.Config.NodeName: "true"},
	}
}

// Sharers returns the nodes that use a shared object, and none for any other.
func (o Object) Sharers() []string { return sharersOf(o) }

// UsersOf returns the nodes that an object was installed for, whether it is shared or not.
func UsersOf(object metav1.Object) []string {
	if node := object.GetLabels()[marks.InstallLabel]; node != "" {
		return []string{node}
	}
	return sharersOf(object)
}

func sharersOf(object metav1.Object) (nodes []string) {
	for key := range object.GetLabels() {
		if node, shares := strings.CutPrefix(key, marks.SharerPrefix); shares {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// sharerManager gives each node a field manager of its own for a shared object, so that it removes no other's label.
func sharerManager(node string) string { return FieldManager + "/" + node }

// Remove deletes an object that was read, or only the node's label on it while other nodes share it.
func (o Object) Remove(ctx context.Context, client dynamic.Interface, node string) error {
	if len(o.Sharers()) == 0 {
		return o.Delete(ctx, client)
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := o.Live(ctx, client)
		if err != nil || !live.Exists() {
			return err
		}
		version := live.GetResourceVersion()
		if slices.Equal(live.Sharers(), []string{node}) {
			unchanged := &metav1.Preconditions{ResourceVersion: &version}
			return o.In(client).Delete(ctx, o.GetName(), metav1.DeleteOptions{Preconditions: unchanged})
		}
		// Applying nothing would take more than the label: the last to apply owns the parts of a spec that the server gives defaults.
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"labels":{%q:null}}}`, version, marks.SharerPrefix+node)
		_, err = o.In(client).Patch(ctx, o.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: FieldManager})
		return err
	})
	if err != nil {
		return fmt.Errorf("giving up %s: %w", o, err)
	}
	return nil
}
