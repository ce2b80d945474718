package guard

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// maxCopies bounds the copies that are looked for. One that is found settles it.
const maxCopies = 20

// CheckVirtual returns a Conflict for a node that is not farnode's.
func CheckVirtual(node *corev1.Node) error {
	marked := node.Labels[marks.ClusterLabel] == node.Name || node.Annotations[marks.RemoteAnnotation] != ""
	isMachine := node.Status.NodeInfo.MachineID != ""
	if !marked || isMachine {
		return &Conflict{fmt.Sprintf("the host already has a node %q that is not farnode's; choose another --node-name", node.Name)}
	}
	return nil
}

// remoteMatch says how the kubeconfig's remote compares with the one that the Node records.
type remoteMatch int

const (
	// sameRemote also covers a Node whose record was taken off, to give its jobs up.
	sameRemote remoteMatch = iota
	// unverifiedRemote has never been shown to hold the node's jobs, and nor has any other.
	unverifiedRemote
	// changedRemote has another address or CA, but may still be the same cluster.
	changedRemote
)

func compare(recorded, fingerprint string) remoteMatch {
	switch recorded {
	case "", fingerprint:
		return sameRemote
	case UnverifiedPrefix + fingerprint:
		return unverifiedRemote
	default:
		return changedRemote
	}
}

// remoteObject is something to look for on the remote. With no UID, any object of its name will do.
type remoteObject struct {
	resource schema.GroupVersionResource
	marks.Copy
}

// runningJobs is what the host has on record of one node's unfinished workloads.
type runningJobs struct {
	node   string
	copies []remoteObject
	// unrecorded says that one is claimed with no copy on record, which a crash may have kept from being written.
	unrecorded bool
}

func (j *runningJobs) add(resource schema.GroupVersionResource, host metav1.Object, outcome kinds.Outcome) {
	record := marks.RecordOf(host)
	if record.Node != j.node || outcome != kinds.Unfinished {
		return
	}
	if !record.HasCopy() {
		j.unrecorded = true
	} else if len(j.copies) < maxCopies {
		j.copies = append(j.copies, remoteObject{resource, record.Copy})
	}
}

// proofs returns the objects of which any one shows that a remote holds the jobs. For an unverified
// remote those include the anchors beside the copies, which outlast copies that were lost.
func (j *runningJobs) proofs(match remoteMatch, owner marks.Owner) []remoteObject {
	if match == changedRemote {
		return j.copies
	}
	configMaps := corev1.SchemeGroupVersion.WithResource("configmaps")
	var anchors []remoteObject
	for _, copied := range j.copies {
		anchors = append(anchors, remoteObject{configMaps, marks.Copy{Namespace: copied.Namespace, Name: owner.AnchorName()}})
	}
	return slices.Concat(j.copies, slices.Compact(anchors))
}

// conflictWithoutProof judges a remote on which none of the proofs was found. It may serve a node that has no jobs to lose.
func (j *runningJobs) conflictWithoutProof(match remoteMatch, contested bool) error {
	changed := match == changedRemote
	if changed && contested {
		return &Conflict{fmt.Sprintf("another farnode serves node %q with a different remote; choose another --node-name", j.node)}
	}
	mayHaveLeftACopy := changed && j.unrecorded
	if len(j.copies) == 0 && !mayHaveLeftACopy {
		return nil
	}
	remedy := "delete those jobs"
	if changed {
		remedy = fmt.Sprintf("give those jobs up with: kubectl annotate node %s %s-", j.node, marks.RemoteAnnotation)
	}
	return &Conflict{fmt.Sprintf("the remote's kubeconfig leads to another cluster than the one that holds the running jobs of node %q; "+
		"put the old one back, or %s", j.node, remedy)}
}
