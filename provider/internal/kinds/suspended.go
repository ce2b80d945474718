package kinds

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ConfirmsSuspension reports whether the operator of a suspended job is past making pods for it. Until then one may be
// on its way, as while spark-submit runs. It is true for a definition that cannot tell.
func (d *Definition) ConfirmsSuspension(job *unstructured.Unstructured) bool {
	if d.Scheduled {
		// A run that has begun goes on, and may have no pod yet.
		return false
	}
	neverRan := job.GetGeneration() == 1
	return neverRan || d.suspended == nil || d.ShowsSuspended(job)
}

// ShowsSuspended reports whether a job's status says that it is suspended. It is false for a definition that cannot tell.
func (d *Definition) ShowsSuspended(job *unstructured.Unstructured) bool {
	if d.suspended == nil {
		return false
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
