package join

import (
	"context"
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/marks"
)

// refreshInterval is how often pods that lack the new files are touched. A kubelet may see a touch before it sees the files.
const refreshInterval = 5 * time.Second

// podState is what one run knows of farnode's pods.
type podState struct {
	// outdated are those that ran before this run changed their config or kubeconfig.
	outdated sets.Set[types.UID]
	// failure is why they did not run before this run, if they did not.
	failure   string
	restarted bool
	refreshed time.Time
}

func (j *Join) deployment(ctx context.Context) (*appsv1.Deployment, error) {
	return j.Host.Core.AppsV1().Deployments(j.Namespace).Get(ctx, install.Name(j.Owner.Node), metav1.GetOptions{})
}

// notePods comes before anything is applied.
func (j *Join) notePods(ctx context.Context) error {
	if j.Installed == nil {
		return nil
	}
	running, err := install.Pods(ctx, j.Host, j.Installed.Deployment)
	if problem := install.RolloutProblem(j.Installed.Deployment, running); problem != nil && problem.Outlook >= install.Refused {
		j.pods.failure = problem.Cause
	}
	if !maps.Equal(j.Files, j.Installed.Files) || j.replacesCredentials(ctx) {
		j.pods.outdated = sets.New[types.UID]()
		for _, pod := range running {
			j.pods.outdated.Insert(pod.UID)
		}
	}
	return err
}

// updatePods does for the pods what applying the Deployment does not.
func (j *Join) updatePods(ctx context.Context) error {
	if j.Installed == nil {
		return nil
	}
	var d *appsv1.Deployment
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		if d, err = j.deployment(ctx); err == nil && j.Pod.TakeFrom(&d.Spec.Template, j.Installed.Pod) {
			_, err = j.Host.Core.AppsV1().Deployments(j.Namespace).Update(ctx, d, metav1.UpdateOptions{FieldManager: install.FieldManager})
		}
		return err
	})
	switch {
	case err != nil || !equality.Semantic.DeepEqual(d.Spec.Template, j.Installed.Deployment.Spec.Template):
		return err
	case j.pods.failure != "":
		// Their next try may be minutes away, and until then they would show a cause that this run may have mended.
		return j.restartPods(ctx, j.pods.failure)
	case len(j.pods.outdated) > 0:
		j.say("host: farnode's pods take up the change as they run")
		return j.refreshFiles(ctx, d)
	}
	return nil
}

// restartPods does what kubectl rollout restart does.
func (j *Join) restartPods(ctx context.Context, why string) error {
	j.say("host: replacing farnode's pods, because %s", why)
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, install.RestartAnnotation, timestamp())
	_, err := j.Host.Core.AppsV1().Deployments(j.Namespace).Patch(ctx, install.Name(j.Owner.Node), types.MergePatchType, patch, metav1.PatchOptions{})
	j.pods.restarted = err == nil
	return err
}

func (j *Join) refreshFiles(ctx context.Context, d *appsv1.Deployment) error {
	if time.Since(j.pods.refreshed) < refreshInterval {
		return nil
	}
	j.pods.refreshed = time.Now()
	return install.RefreshVolumes(ctx, j.Host, d, marks.ConfigVersionAnnotation, timestamp())
}

func timestamp() string { return time.Now().UTC().Format(time.RFC3339Nano) }
