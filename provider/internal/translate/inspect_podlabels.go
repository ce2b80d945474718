package translate

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// MayBeSelected reports whether a selector could match one of the pods that the operator has yet to make for a job.
func MayBeSelected(d *kinds.Definition, job *unstructured.Unstructured, selector map[string]string) bool {
	if asks, namesIt := d.AsksForJob(job, selector); asks {
		return namesIt
	}
	return slices.ContainsFunc(podLabelsOf(d, job, job), func(pods podLabels) bool {
		for key, value := range selector {
			written, isWritten := pods.host[key]
			if isWritten && written != value {
				return false
			}
			if !isWritten && !d.OperatorMaySet(job, key, value) {
				return false
			}
		}
		return true
	})
}
