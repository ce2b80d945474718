package doctor

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The cluster autoscaler writes its status as it starts, and then after each round that gets past the list of nodes.
const (
	autoscalerStatus     = "cluster-autoscaler-status"
	autoscalerUpdated    = "cluster-autoscaler.kubernetes.io/last-updated"
	autoscalerTimeFormat = "2006-01-02 15:04:05.999999999 -0700 MST"
	// autoscalerSilence is thirty of its rounds.
	autoscalerSilence = 5 * time.Minute
)

func checkAutoscaler(ctx context.Context, d *Doctor) []Finding {
	status, err := d.Host.Core.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, autoscalerStatus, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return cannotLook(err)
	}
	return []Finding{judgeAutoscaler(status, d.Host.Now())}
}

func judgeAutoscaler(status *corev1.ConfigMap, now time.Time) Finding {
	updated, err := time.Parse(autoscalerTimeFormat, status.Annotations[autoscalerUpdated])
	starting, silent := strings.Contains(status.Data["status"], "autoscalerStatus: Initializing"), now.Sub(updated) > autoscalerSilence
	const fix = "mend what the check cloud says, if anything, and look for this node in the autoscaler's log; " +
		"if none runs any more: kubectl -n kube-system delete configmap " + autoscalerStatus
	switch {
	case err != nil:
		return skip("the ConfigMap kube-system/%s does not say when it was written", autoscalerStatus)
	case silent && starting:
		return warn("the host's cluster autoscaler has been Initializing since "+date(updated)+", and scales nothing", fix)
	case silent:
		return warn("the host's cluster autoscaler has finished no round since "+date(updated), fix)
	case starting:
		return skip("the host's cluster autoscaler has just started, and has yet to finish a round")
	default:
		return ok("the host's cluster autoscaler finished a round at %s", date(updated))
	}
}
