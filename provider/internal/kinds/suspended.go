package kinds

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ConfirmsSuspension reports whether the operator of a suspended job is past making pods for it. Until then one may be
// on its way, as while spark-submit runs. It is true for a definition that cannot tell.
func (d *Definition) ConfirmsSuspension(job *unstructured.Unstructured) bool {
	if neverRan := job.GetGeneration() == 1; neverRan || d.suspended == nil {
		return true
	}
	result, _, err := d.suspended.Eval(map[string]any{"spec": job.Object["spec"], "status": job.Object["status"]})
	return err == nil && result.Value() == true
}

func (d *Definition) compileSuspended() (err error) {
	if d.Suspended == "" {
		return nil
	}
	if d.suspended, err = compile(d.Suspended); err != nil {
		return fmt.Errorf("suspended: %w", err)
	}
	return nil
}
