package kinds

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// childNameLabels are those in which Kubernetes puts the name of an operator's Job, or of a pod of its StatefulSet.
var childNameLabels = []string{"job-name", batchv1.JobNameLabel, appsv1.StatefulSetPodNameLabel}

// ForeignLabel returns the first key of a selector that a job does not account for, or "" if it accounts for all.
// It accounts for a label that is written in it on the host, for one that only its operator would set, and for a whole selector that names it.
func (d *Definition) ForeignLabel(job *unstructured.Unstructured, selector map[string]string) string {
	if _, namesIt := d.AsksForJob(job, selector); namesIt {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if !d.accountsFor(job, key, selector[key]) {
			return key
		}
	}
	return ""
}

// AsksForJob reports whether a selector has one of the kind's job labels, and whether that names this job.
func (d *Definition) AsksForJob(job *unstructured.Unstructured, selector map[string]string) (asks, namesIt bool) {
	for _, key := range d.Sharing.JobLabels {
		if value, has := selector[key]; has {
			asks, namesIt = true, namesIt || isNamedAfter(job, value)
		}
	}
	return asks, namesIt
}

// OperatorMaySet reports whether a label is one that the operator, or Kubernetes for it, could give a job's pod.
func (d *Definition) OperatorMaySet(job *unstructured.Unstructured, key, value string) bool {
	namesChild := slices.Contains(childNameLabels, key) && isNamedAfter(job, value)
	return namesChild || d.isOperatorsKey(key)
}

func (d *Definition) accountsFor(job *unstructured.Unstructured, key, value string) bool {
	label, labelled := job.GetLabels()[key]
	isOwnLabel := labelled && label == value
	// The status is left out, as that comes from the remote.
	return isOwnLabel || d.OperatorMaySet(job, key, value) || hasEntry(job.Object["spec"], key, value)
}

func isNamedAfter(job *unstructured.Unstructured, name string) bool {
	return strings.HasPrefix(name+"-", job.GetName()+"-")
}

// isOperatorsKey goes by the key alone, as in ray.io/node-type, training.kubeflow.org/job-role, dask.org/component and spark-role.
// The job labels show the keys of an operator that makes the pods for another, as JobSet does for Trainer.
func (d *Definition) isOperatorsKey(key string) bool {
	domain, _, hasDomain := strings.Cut(key, "/")
	inGroup := hasDomain && strings.HasSuffix("."+domain, "."+d.Resource.Group)
	hasPluginsName := strings.HasPrefix(key, d.Plugin+".") || strings.HasPrefix(key, d.Plugin+"-")
	return inGroup || hasPluginsName || slices.ContainsFunc(d.Sharing.JobLabels, func(label string) bool {
		return strings.HasPrefix(key, familyOf(label))
	})
}

// familyOf returns what a label's key shares with its siblings: ray.io/ for ray.io/cluster, and spark- for spark-app-selector.
func familyOf(key string) string {
	if domain, _, hasDomain := strings.Cut(key, "/"); hasDomain {
		return domain + "/"
	}
	return strings.SplitAfter(key, "-")[0]
}

// hasEntry reports whether any map inside a JSON value has an entry.
func hasEntry(json any, key, value string) bool {
	var children []any
	switch json := json.(type) {
	case map[string]any:
		if json[key] == value {
			return true
		}
		children = slices.Collect(maps.Values(json))
	case []any:
		children = json
	}
	return slices.ContainsFunc(children, func(child any) bool { return hasEntry(child, key, value) })
}
