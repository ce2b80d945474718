package bridge

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"sync/atomic"

	"k8s.io/utils/ptr"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
)

// progress is what became of the changes to the process's files.
type progress struct {
	// config is nil until the files have been looked at.
	config atomic.Pointer[configOutcome]
	// inTerm is the config that the last term has reached.
	inTerm atomic.Pointer[config.Config]
	// kubeconfigErr is the result of the last try to take up the remote's kubeconfig.
	kubeconfigErr atomic.Pointer[error]
}

// configOutcome is what became of one reading of the config files.
type configOutcome struct {
	digest        string
	changed       bool
	rejected      string
	restartNeeded []string
}

// serveReplicaState answers nobody outside the pod, since a weak password could be guessed from a kubeconfig's digest.
func (b *bridge) serveReplicaState(w http.ResponseWriter, r *http.Request) {
	if caller, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !caller.Addr().IsLoopback() {
		http.Error(w, "ask through a port-forward", http.StatusForbidden)
		return
	}
	_ = json.NewEncoder(w).Encode(b.replicaState()) // It fails only if the caller has gone.
}

func (b *bridge) replicaState() cluster.ReplicaState {
	state := cluster.ReplicaState{Kubeconfig: b.remote.KubeconfigDigest()}
	if outcome := b.progress.config.Load(); outcome != nil {
		state.Config, state.Rejected, state.RestartNeeded = outcome.digest, outcome.rejected, outcome.restartNeeded
	}
	if err := ptr.Deref(b.progress.kubeconfigErr.Load(), nil); err != nil {
		state.KubeconfigProblem = err.Error()
	}
	// This comes last, so that it is never about an older config than the digest is.
	state.Serves = b.servesLatestConfig()
	return state
}

// servesLatestConfig asks the term itself, as the Node keeps the last term's conditions until this one knows better.
func (b *bridge) servesLatestConfig() bool {
	isCurrent := b.progress.inTerm.Load() == b.latest.Load()
	t := b.term.Load()
	if t == nil || !isCurrent {
		return false
	}
	if network := t.networkState(); network.Enabled && (!network.Known || network.Problem != "") {
		return false
	}
	return t.node.Registered() && t.health.Problem() == nil && *b.apiProblem.Load() == ""
}
