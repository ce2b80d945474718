// Package join installs a node on the host, or upgrades it. Every step can be repeated.
package join

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// Join is one run of the command.
type Join struct {
	*install.Target
	// CRDs come from files, and take the place of the remote's.
	CRDs map[string]*kinds.CRD
	// Confirm asks whether to put the remote's CRDs on the host.
	Confirm func(question string) bool
	// NeedsStandby says that the user has asked for more than one replica.
	NeedsStandby bool
	// Kept are the keys of the stored config that stay although --config does not name them.
	Kept []string
	// Wait is how long the node may take to be ready. Zero means not to wait.
	Wait time.Duration
	Out  io.Writer

	// former is what the config has dropped and work may still need, and unfinished is all the node's work that has not ended.
	former     install.Former
	unfinished []inventory.Workload
	pods       podState
}

func (j *Join) say(format string, args ...any) { _, _ = fmt.Fprintf(j.Out, format+"\n", args...) }

// makesAccount says that the account on the remote is join's to keep.
func (j *Join) makesAccount() bool { return j.GivenKubeconfig == nil && j.UserCredentials != nil }

// prepare only reads, and refuses what would not work or would make a running job suffer.
func (j *Join) prepare(ctx context.Context) error {
	j.Sharing = install.SharedPolicies
	if _, err := inventory.Node(ctx, j.Host, j.Owner.Node); err != nil {
		return fmt.Errorf("%w; choose another name", err)
	}
	if err := cmp.Or(checkSettings(j.Target), j.CheckPod()); err != nil {
		return err
	}
	if err := cmp.Or(j.prepareLogVolume(ctx), j.checkListedNamespaces(ctx)); err != nil {
		return err
	}
	j.warnOfVersion(ctx, "the host", &j.Host.Clients)
	if err := j.findFormer(ctx, true); err != nil {
		return err
	}
	j.rememberNamespaces()
	if j.makesAccount() {
		if err := j.checkSameCluster(ctx, j.UserCredentials); err != nil {
			return err
		}
	}
	return j.sayWhatGoes()
}

// Run changes nothing until it has found that no running job would suffer. It grants first, and takes away last.
func (j *Join) Run(ctx context.Context) error {
	if err := j.prepare(ctx); err != nil {
		return err
	}
	makesAccount := j.makesAccount()
	if makesAccount {
		if _, err := j.PrepareRemote(ctx); err != nil {
			return err
		}
	}
	remote, err := j.checkCredentials(ctx)
	if err != nil {
		return err
	}
	if remote != nil {
		j.warnOfVersion(ctx, "the remote", &remote.Clients)
	}
	if err := j.checkFormerRights(ctx, remote); err != nil {
		return err
	}
	if err := j.offerCRDs(ctx, remote); err != nil {
		return err
	}
	if err := j.applyHost(ctx); err != nil {
		return fmt.Errorf("on the host: %w", err)
	}
	j.say("host: applied Deployment %s/%s with image %s, and its rights", j.Namespace, install.Name(j.Owner.Node), j.Image)
	if j.Config.Volumes.Provision {
		j.say("volumes: a claim that has no volume yet gets a twin on the remote when a workload there uses it, and keeps its data there")
	}
	for _, note := range logNotes(j.Plan) {
		j.say("%s", note)
	}
	if err := j.applyNetwork(ctx); err != nil {
		return err
	}
	return j.finish(ctx, makesAccount)
}

// finish takes away what only the old pods needed. If it does not wait for them to go, what their config needs is left to the next join.
func (j *Join) finish(ctx context.Context, ownsAccount bool) error {
	if j.Wait > 0 {
		if err := j.await(ctx); err != nil {
			return err
		}
		if err := j.dropUnusedKinds(ctx); err != nil {
			return fmt.Errorf("on the host: %w", err)
		}
	}
	if err := j.prune(ctx); err != nil {
		return err
	}
	if err := j.removeLeftoverPolicies(ctx); err != nil {
		return err
	}
	oldPodsNeedRoles := j.Wait == 0 && !slices.Equal(j.oldSettings().Config.Remote.Scopes(), j.Config.Remote.Scopes())
	if ownsAccount && !oldPodsNeedRoles {
		if err := j.revoke(ctx); err != nil {
			return fmt.Errorf("on the remote: %w", err)
		}
	}
	if former := j.former.String(); former != "" {
		j.say("the node follows what work is left with %s; join again when that has gone, to take away its rights", former)
	}
	if j.Wait > 0 {
		j.printSample()
	}
	return nil
}

// hostObjects returns all that join applies on the host, in order. The Deployment is last.
func (j *Join) hostObjects(ctx context.Context) ([]install.Object, error) {
	objects := j.hostPlan().Host()
	choices, err := json.Marshal(j.Choices)
	if err != nil {
		return nil, err
	}
	deployment := objects[len(objects)-1]
	deployment.Annotate(marks.JoinAnnotation, string(choices))
	for _, object := range objects {
		if object.GetKind() == "PersistentVolumeClaim" {
			object.Annotate(marks.CreatedAnnotation, "true")
		}
	}
	if j.GivenKubeconfig != nil {
		objects = append([]install.Object{j.Secret(j.GivenKubeconfig)}, objects...)
	}
	for _, object := range objects {
		if err := j.checkFree(ctx, j.Host.Clients, object); err != nil {
			return nil, err
		}
	}
	// Only the host can judge the user's pod values, and it must do so before the config has changed.
	if _, err := deployment.Preview(ctx, j.Host.Dynamic); apierrors.IsInvalid(err) {
		return nil, err
	}
	return objects, nil
}

func (j *Join) applyHost(ctx context.Context) error {
	if err := ensureNamespace(ctx, &j.Host.Clients, j.HostNamespace()); err != nil {
		return err
	}
	objects, err := j.hostObjects(ctx)
	if err != nil {
		return err
	}
	if err := j.notePods(ctx); err != nil {
		return err
	}
	for _, object := range objects {
		if err := j.apply(ctx, "host", &j.Host.Clients, object); err != nil {
			return err
		}
	}
	return j.updatePods(ctx)
}

// checkFree keeps join from taking over somebody else's object that happens to have the name.
func (j *Join) checkFree(ctx context.Context, c cluster.Clients, wanted install.Object) error {
	live, err := wanted.Live(ctx, c.Dynamic)
	if err != nil || mayReplace(j.Target, live) {
		return err
	}
	return fmt.Errorf("%s exists, and is not this node's", wanted)
}

func mayReplace(t *install.Target, live install.Object) bool {
	if !live.Exists() {
		return true
	}
	// With GitOps the user makes the Secret, and gives it no label.
	isUsersSecret := t.Installed != nil && live.String() == t.Secret(nil).String()
	isShared := len(live.Sharers()) > 0
	return live.IsFor(t.Owner) || isShared || isUsersSecret
}

// prune deletes what only an earlier config called for.
func (j *Join) prune(ctx context.Context) error {
	objects, err := j.unwantedOnHost(ctx)
	if err != nil {
		return err
	}
	if err := j.remove(ctx, "host", &j.Host.Clients, objects); err != nil {
		return err
	}
	return j.pruneLogClaim(ctx)
}

func (j *Join) unwantedOnHost(ctx context.Context) ([]install.Object, error) {
	have, err := install.OnHost(ctx, j.Host, j.Namespace, j.Owner.Node)
	// The core group holds the kubeconfig's Secret, which is not in the plan and must stay.
	key := j.HostAPISecret().String()
	have = slices.DeleteFunc(have, func(o install.Object) bool { return o.Resource().Group == "" && o.String() != key })
	return without(have, j.hostPlan().Host()), err
}

func without(have, wanted []install.Object) []install.Object {
	return slices.DeleteFunc(have, func(object install.Object) bool {
		return slices.ContainsFunc(wanted, func(o install.Object) bool { return o.String() == object.String() })
	})
}

func (j *Join) remove(ctx context.Context, clusterName string, c *cluster.Clients, objects []install.Object) error {
	for _, object := range objects {
		if err := object.Remove(ctx, c.Dynamic, j.Owner.Node); err != nil {
			return err
		}
		if len(object.Sharers()) == 0 {
			j.say("%s: removed %s, which these settings do not call for", clusterName, object)
		}
	}
	return nil
}

// ensureNamespace leaves one that exists as it is. A user who may not look is taken to have been given one.
func ensureNamespace(ctx context.Context, c *cluster.Clients, namespace install.Object) error {
	live, err := namespace.Live(ctx, c.Dynamic)
	switch {
	case apierrors.IsForbidden(err):
		return nil
	case live.Exists() && live.GetDeletionTimestamp() != nil:
		return fmt.Errorf("namespace %q is being deleted; try again when it has gone", live.GetName())
	case err != nil || live.Exists():
		return err
	}
	namespace.Annotate(marks.CreatedAnnotation, "true")
	_, err = namespace.In(c.Dynamic).Create(ctx, namespace.Unstructured, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating namespace %q: %w", namespace.GetName(), err)
	}
	return nil
}
