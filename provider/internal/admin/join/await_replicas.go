package join

import (
	"context"
	"errors"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/cluster"
)

// wantedState has the digests of the files that were applied.
func (j *Join) wantedState(ctx context.Context) (want cluster.ReplicaState, err error) {
	kubeconfig := j.GivenKubeconfig
	if kubeconfig == nil {
		kubeconfig, err = j.Installed.Kubeconfig(ctx)
	}
	return cluster.ReplicaState{Config: cluster.FileDigest(j.Files[install.ConfigKey]), Kubeconfig: cluster.FileDigest(string(kubeconfig))}, err
}

// askReplicas returns no problem if every pod has the wanted files, and helps on those that do not.
// served says that one of them serves the node with those, or may do so and cannot tell.
func (j *Join) askReplicas(
	ctx context.Context, d *appsv1.Deployment, pods []corev1.Pod, want cluster.ReplicaState,
) (problem *install.Problem, served bool, err error) {
	restarting := &install.Problem{Cause: "farnode's pods are starting"}
	for i := range pods {
		state, err := install.StateOf(ctx, j.Host, &pods[i])
		switch {
		case err != nil && ctx.Err() == nil && !j.pods.outdated.Has(pods[i].UID):
			// This run has not changed its files. So a host that forwards no ports can still install and upgrade.
			served = true
			continue
		case errors.Is(err, install.ErrOldReplica) && !j.pods.restarted:
			return restarting, false, j.restartPods(ctx, "their release does not say which config it has")
		case err != nil:
			const fix = "join needs a port-forward to see the change in force; without one, give the pods two minutes and join again"
			return &install.Problem{Cause: err.Error(), Fix: fix}, false, nil
		case state.Config == want.Config && len(state.RestartNeeded) > 0 && !j.pods.restarted:
			return restarting, false, j.restartPods(ctx, "they started with another "+strings.Join(state.RestartNeeded, ", "))
		case state.Config == want.Config && state.Rejected != "" && j.pods.outdated == nil && !j.pods.restarted:
			// The cause may have gone since, and a pod reads only a config that has changed.
			return restarting, false, j.restartPods(ctx, "they have rejected this config before")
		}
		problem := replicaProblem(pods[i].Name, state, want)
		switch {
		case problem == nil:
			served = served || state.Serves
		case problem.Outlook == install.Failed, state.Config == "":
			// New files would not help the first, and the second has just started.
			return problem, false, nil
		default:
			return problem, false, j.refreshFiles(ctx, d)
		}
	}
	return nil, served, nil
}

func replicaProblem(pod string, state, want cluster.ReplicaState) *install.Problem {
	switch {
	case state.Config != want.Config:
		return &install.Problem{Cause: "farnode's pods have yet to read the config"}
	case state.Rejected != "":
		return &install.Problem{
			Cause: "in pod " + pod + ", " + state.Rejected,
			Fix:   "mend that and join again, since a new pod would not start with it", Outlook: install.Failed,
		}
	case len(state.RestartNeeded) > 0:
		return &install.Problem{Cause: "pod " + pod + " started with another " + strings.Join(state.RestartNeeded, ", ")}
	case state.Kubeconfig != want.Kubeconfig && state.KubeconfigProblem != "":
		return &install.Problem{
			Cause: "pod " + pod + " cannot use the new credentials, and keeps the old: " + state.KubeconfigProblem,
			Fix:   "join again with credentials, and a --remote-server, that work from the host's pods", Outlook: install.Stuck,
		}
	case state.Kubeconfig != want.Kubeconfig:
		return &install.Problem{Cause: "farnode's pods have yet to take up the new credentials"}
	}
	return nil
}
