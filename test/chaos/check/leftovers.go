package check

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Leftovers returns the orphans and the stuck objects. Each workload of a run ends by itself or
// is deleted, so at rest there are only ended workloads, their copies with no finalizer, and those copies' pods.
func Leftovers(state State) (findings []Finding) {
	v := view{sources: map[string]*Object{}, exists: map[types.UID]bool{}, remotePods: map[string]bool{}}
	for cluster, objects := range state {
		for _, o := range objects {
			v.exists[o.UID] = true
			if cluster == Remote && o.Kind == "Pod" {
				v.remotePods[o.Name] = true
			} else if cluster != Remote && o.ID() != "" {
				v.sources[o.ID()] = o
			}
		}
	}
	for cluster, objects := range state {
		judge := v.onHost
		if cluster == Remote {
			judge = v.onRemote
		}
		for _, o := range objects {
			if count, why := judge(o); count != "" {
				findings = append(findings, Finding{count, o, why})
			}
		}
	}
	return findings
}

type view struct {
	// sources are the hosts' workloads, by ID.
	sources    map[string]*Object
	exists     map[types.UID]bool
	remotePods map[string]bool
}

func (v view) owned(o *Object) bool {
	return slices.ContainsFunc(o.OwnerReferences, func(owner metav1.OwnerReference) bool { return v.exists[owner.UID] })
}

func (v view) hasOwnerAndPod(shadow *Object) bool {
	return v.owned(shadow) && v.remotePods[shadow.Name]
}

func (v view) onHost(o *Object) (Count, string) {
	switch {
	case o.Deleting():
		return Stuck, "it is still being deleted"
	case o.Labels[RoleLabel] == Worker && !v.hasOwnerAndPod(o):
		return Orphan, "this shadow has outlived its pod or its owner"
	case o.ID() != "" && !o.Ended():
		return Stuck, "it has not ended"
	}
	return "", ""
}

func (v view) onRemote(o *Object) (Count, string) {
	switch source, role := v.sources[o.ID()], o.Labels[RoleLabel]; {
	case role == Foreign, role == Worker && v.owned(o):
		return "", ""
	case source == nil:
		return Orphan, "nothing on a host wants it"
	case !source.Ended():
		// The source is counted.
		return "", ""
	case !o.Free():
		return Orphan, "this copy never ran, and its source has ended"
	case o.KeepsItsName():
		return "", ""
	case o.Deleting() || len(o.Finalizers) > 0 || !o.Ended():
		return Stuck, "it is still held or running, though its source has ended"
	}
	return "", ""
}

// KeepsItsName reports whether a job's copy is rightly held after its end, since an earlier create of it may still arrive.
// That create never reached an audit log, so this is the one mark that the checker believes.
func (o *Object) KeepsItsName() bool {
	isOver := o.Ended() || o.Deleting()
	return o.Kind == "TFJob" && o.WasRepeated() && isOver
}

// WasRepeated reports whether farnode says that it has sent a copy twice.
func (o *Object) WasRepeated() bool { return o.Annotations["farnode.dev/repeated"] != "" }
