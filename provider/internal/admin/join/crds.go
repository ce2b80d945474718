package join

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
)

// offerCRDs installs those from files, and asks about the remote's. remote may be nil.
func (j *Join) offerCRDs(ctx context.Context, remote *cluster.Remote) error {
	agreed, offered, err := j.findCRDs(ctx, remote)
	if err != nil {
		return err
	}
	if len(offered) > 0 && j.userTakes(offered) {
		agreed = append(agreed, offered...)
	}
	return j.applyCRDs(ctx, agreed)
}

// findCRDs returns those that the host should get: from the user's files, and from the remote.
func (j *Join) findCRDs(ctx context.Context, remote *cluster.Remote) (agreed, offered []install.Object, err error) {
	if j.UserCredentials != nil {
		if remote, err = j.AsUser(); err != nil {
			return nil, nil, err
		}
	}
	for _, kind := range crds.Kinds(j.Definitions) {
		switch object, err := j.crdFor(ctx, kind, remote); {
		case err != nil:
			return nil, nil, fmt.Errorf("the CRD %s: %w", kind.Name(), err)
		case !object.Exists():
		case j.CRDs[kind.Name()] != nil:
			agreed = append(agreed, object)
		default:
			offered = append(offered, object)
		}
	}
	return agreed, offered, nil
}

func (j *Join) userTakes(offered []install.Object) bool {
	var names []string
	for _, object := range offered {
		names = append(names, object.GetName())
	}
	list := strings.Join(names, ", ")
	if j.Confirm("The host lacks, or has older, CRDs for " + list + ". Take the remote's?") {
		return true
	}
	j.say("host: lacks, or has older, CRDs for %s; join again with --install-crds to take the remote's", list)
	return false
}

func (j *Join) applyCRDs(ctx context.Context, agreed []install.Object) error {
	for _, object := range agreed {
		if err := object.Apply(ctx, j.Host.Dynamic); err != nil {
			return fmt.Errorf("on the host: %w", err)
		}
		j.say("host: applied the CRD %s", object.GetName())
	}
	for _, kind := range crds.Kinds(j.Definitions) {
		if slices.ContainsFunc(agreed, func(o install.Object) bool { return o.GetName() == kind.Name() }) {
			if err := j.awaitServed(ctx, kind); err != nil {
				return fmt.Errorf("the host does not serve %s; kubectl describe crd %[1]s says why: %w", kind.Name(), err)
			}
		}
	}
	return nil
}

// awaitServed lets a script create a job as soon as join returns.
func (j *Join) awaitServed(ctx context.Context, kind crds.Kind) error {
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		served, err := kind.ServedBy(ctx, &j.Host.Clients)
		return len(served) > 0, err
	})
}

// crdFor returns what the host should get for a kind, if anything.
func (j *Join) crdFor(ctx context.Context, kind crds.Kind, remote *cluster.Remote) (none install.Object, err error) {
	have, err := kind.Get(ctx, &j.Host.Clients)
	if err != nil {
		return none, err
	}
	source := j.CRDs[kind.Name()]
	if source == nil && remote != nil {
		source, err = kind.Get(ctx, &remote.Clients)
	}
	if apierrors.IsForbidden(err) {
		served, err := kind.ServedBy(ctx, &remote.Clients)
		if len(served) > 0 && have == nil {
			j.say("host: lacks the CRD %s, and the remote's may not be read; join again with --crd-file", kind.Name())
		}
		return none, err
	}
	if err != nil || source == nil {
		return none, err
	}
	object, whyNot := nextCRD(kind, have, source)
	if whyNot != "" {
		j.say("host: its CRD %s %s", kind.Name(), whyNot)
	}
	return object, nil
}

// nextCRD decides whether the host, whose CRD may be nil, takes the source's. It says why not if the host's stays older.
func nextCRD(kind crds.Kind, have, source *kinds.CRD) (next install.Object, whyNot string) {
	definition := kind.Among(source.ServedVersions())
	if definition == nil {
		return install.Object{}, ""
	}
	version := definition.Resource.Version
	if have != nil {
		switch dropped := droppedBy(source, have, version); {
		case len(have.Lacks(source, version)) == 0:
			return install.Object{}, ""
		case have.HasConversionWebhook():
			return install.Object{}, "is older, and is left to the operator whose webhook it uses"
		case len(dropped) > 0:
			return install.Object{}, "is left as it is, since the other would drop " + install.FirstFew(dropped)
		}
	}
	next = install.Object{Unstructured: crds.ForHost(source, version)}
	if have == nil || have.GetAnnotations()[marks.CreatedAnnotation] != "" {
		next.Annotate(marks.CreatedAnnotation, "true")
	}
	return next, ""
}

// droppedBy returns the fields and versions that every object on the host would lose with the source's CRD.
func droppedBy(source, have *kinds.CRD, version string) []string {
	kept := source.ServedVersions()
	if source.HasConversionWebhook() {
		kept = []string{version}
	}
	dropped := source.Lacks(have, version)
	for _, served := range have.ServedVersions() {
		if !slices.Contains(kept, served) {
			dropped = append(dropped, "version "+served)
		}
	}
	return dropped
}
