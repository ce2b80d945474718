package cluster

import "github.com/farnode/farnode/provider/internal/marks"

// ReplicaStatePath is where a replica serves its ReplicaState, at its metrics address and only to its own pod, as through a port-forward.
const ReplicaStatePath = "/replica-state"

// ReplicaState says how far a replica has got with its files, so that join can tell the new state from the old.
type ReplicaState struct {
	// Config is the FileDigest of the config that it has last read.
	Config string `json:"config"`
	// Rejected says why none of that config is in force, and RestartNeeded names the settings that are not.
	Rejected      string   `json:"rejected,omitempty"`
	RestartNeeded []string `json:"restartNeeded,omitempty"`
	// Kubeconfig is the FileDigest of the remote's kubeconfig in force. KubeconfigProblem says why a later one is not.
	Kubeconfig        string `json:"kubeconfig"`
	KubeconfigProblem string `json:"kubeconfigProblem,omitempty"`
	// Serves says that it leads under the config in force, and finds nothing wrong with the node.
	Serves bool `json:"serves"`
}

// FileDigest stands for the contents of some files.
func FileDigest(contents ...string) string { return marks.Digest(16, contents...) }

// KubeconfigDigest returns the FileDigest of the kubeconfig in force.
func (r *Remote) KubeconfigDigest() string { return FileDigest(r.current.Load().contents.kubeconfig) }
