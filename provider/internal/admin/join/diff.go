package join

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/rbac"
	"github.com/farnode/farnode/provider/internal/cluster"
)

// Diff prints what Run would change for a node that is installed, rights first, and refuses what Run would. It changes nothing.
func (j *Join) Diff(ctx context.Context) error {
	out, notes := j.Out, &strings.Builder{}
	j.Out = notes
	onRemote, onHost, err := j.changes(ctx)
	j.Out = out
	if err != nil {
		return err
	}
	isOther := func(c change) bool { return !c.isOfRights() }
	j.printChanges("Rights on the remote", onRemote, change.isOfRights)
	j.printChanges("Rights on the host", onHost, change.isOfRights)
	j.printChanges("Other objects on the remote", onRemote, isOther)
	j.printChanges("Other objects on the host", onHost, isOther)
	j.say("\n%s", strings.TrimSpace(notes.String()))
	return nil
}

func (j *Join) printChanges(heading string, changes []change, belongs func(change) bool) {
	var lines []string
	for _, c := range changes {
		if belongs(c) {
			lines = append(lines, c.lines()...)
		}
	}
	if len(lines) == 0 {
		j.say("%s: no change", heading)
		return
	}
	j.say("%s:\n  %s", heading, strings.Join(lines, "\n  "))
}

func (j *Join) changes(ctx context.Context) (onRemote, onHost []change, err error) {
	if err := j.prepare(ctx); err != nil {
		return nil, nil, err
	}
	// The result is what stays when the old pods have gone.
	if err := j.findFormer(ctx, false); err != nil {
		return nil, nil, err
	}
	if former := j.former.String(); former != "" {
		j.say("the rights for %s stay while the node lists that as in use, and go if the new pods find no work there", former)
	}
	var remote *cluster.Remote
	if j.makesAccount() {
		if onRemote, err = j.remoteChanges(ctx); err != nil {
			return nil, nil, fmt.Errorf("on the remote: %w", err)
		}
	} else if remote, err = j.checkHandedAccount(ctx); err != nil {
		return nil, nil, err
	}
	if onHost, err = j.hostChanges(ctx); err != nil {
		return nil, nil, fmt.Errorf("on the host: %w", err)
	}
	agreed, offered, err := j.findCRDs(ctx, remote)
	for _, crd := range agreed {
		j.say("host: the CRD %s is applied from your file", crd.GetName())
	}
	for _, crd := range offered {
		j.say("host: the CRD %s is missing or older, and --install-crds takes the remote's", crd.GetName())
	}
	return onRemote, onHost, err
}

// checkHandedAccount lists the rules that the remote's owner would have to add, since join cannot.
func (j *Join) checkHandedAccount(ctx context.Context) (*cluster.Remote, error) {
	j.say("remote: join changes nothing there without your own context for it, as with --remote-context")
	remote, err := j.checkCredentials(ctx)
	if err != nil || remote == nil {
		return nil, err
	}
	_, missing, err := rbac.Self(remote.Core).Split(ctx, rbac.Remote(&j.Config, j.Definitions))
	for _, rule := range missing {
		j.say("remote: its owner would have to allow %s %s", rule, where(rule.Namespace))
	}
	return remote, cmp.Or(err, j.checkFormerRights(ctx, remote))
}

// remoteChanges also sets j.GivenKubeconfig, as PrepareRemote does.
func (j *Join) remoteChanges(ctx context.Context) (changes []change, err error) {
	remote, err := j.AsUser()
	if err != nil {
		return nil, err
	}
	wanted, err := j.checkRemote(ctx, remote)
	if err != nil {
		return nil, err
	}
	have, err := j.OnRemote(ctx, remote)
	if err != nil {
		return nil, err
	}
	leaving := without(slices.DeleteFunc(have, j.outlastsJoin), j.Remote(wanted))
	err = j.withRulesUserHolds(ctx, remote, wanted, true, func(rules []rbac.Rule) (err error) {
		changes, err = planChanges(ctx, &remote.Clients, j.remoteObjects(rules), leaving)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, namespace := range j.RemoteNamespaces() {
		if live, err := namespace.Live(ctx, remote.Dynamic); err == nil && !live.Exists() {
			changes = append(changes, change{after: namespace})
		}
	}
	token, err := j.existingToken(ctx, remote)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if token == "" {
		j.say("remote: the account %s gets a new token", j.Account())
	}
	j.GivenKubeconfig, err = install.ForToken(j.UserCredentials, j.RemoteServer, token)
	return changes, err
}

func (j *Join) hostChanges(ctx context.Context) ([]change, error) {
	wanted, err := j.hostObjects(ctx)
	if err != nil {
		return nil, err
	}
	leaving, err := j.unwantedOnHost(ctx)
	if err != nil {
		return nil, err
	}
	claim, err := j.unusedLogClaim(ctx)
	if err != nil {
		return nil, err
	}
	if claim.Exists() {
		leaving = append(leaving, claim)
	}
	changes, err := planChanges(ctx, &j.Host.Clients, wanted, leaving)
	if err != nil {
		return nil, err
	}
	return changes, j.foreseePods(ctx, changes[len(wanted)-1].after)
}

// planChanges returns a change for each of wanted, in order, and then those of the objects that go with no successor.
func planChanges(ctx context.Context, c *cluster.Clients, wanted, leaving []install.Object) (changes []change, err error) {
	for _, object := range wanted {
		planned, err := planChange(ctx, c, object, leaving)
		if err != nil {
			return nil, err
		}
		changes = append(changes, planned)
	}
	for _, object := range leaving {
		if !slices.ContainsFunc(wanted, func(o install.Object) bool { return succeeds(o, object) }) {
			changes = append(changes, change{before: object})
		}
	}
	return changes, nil
}

// foreseePods does to the Deployment's preview what updatePods would, and says whether the pods stay.
func (j *Join) foreseePods(ctx context.Context, preview install.Object) (err error) {
	var d appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(preview.Object, &d); err != nil {
		return err
	}
	if j.Pod.TakeFrom(&d.Spec.Template, j.Installed.Pod) {
		if preview.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&d); err != nil {
			return err
		}
	}
	if err := j.notePods(ctx); err != nil {
		return err
	}
	if j.pods.failure == "" && equality.Semantic.DeepEqual(d.Spec.Template, j.Installed.Deployment.Spec.Template) {
		j.say("pods: they keep running")
	} else {
		j.say("pods: they are replaced, which ends open streams and the connections between the clusters")
	}
	return nil
}
