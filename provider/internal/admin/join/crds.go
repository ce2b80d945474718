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
	"github.com/farnode/farnode/provider/internal/marks"
)

// offerCRDs installs those from files, and asks about the remote's. remote may be nil.
func (j *Join) offerCRDs(ctx context.Context, remote *cluster.Remote) (err error) {
	if j.Own != nil {
		if remote, err = j.AsUser(); err != nil {
			return err
		}
	}
	var agreed, offered []install.Object
	var names []string
	for _, kind := range crds.Kinds(j.Definitions) {
		switch object, err := j.crdFor(ctx, kind, remote); {
		case err != nil:
			return fmt.Errorf("the CRD %s: %w", kind.Name(), err)
		case !object.Exists():
		case j.CRDs[kind.Name()] != nil:
			agreed = append(agreed, object)
		default:
			offered, names = append(offered, object), append(names, kind.Name())
		}
	}
	if list := strings.Join(names, ", "); len(offered) > 0 && j.Confirm("The host lacks, or has older, CRDs for "+list+". Take the remote's?") {
		agreed = append(agreed, offered...)
	} else if len(offered) > 0 {
		j.say("host: lacks, or has older, CRDs for %s; join again with --install-crds to take the remote's", list)
	}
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
		if source, err = kind.Get(ctx, &remote.Clients); apierrors.IsForbidden(err) {
			served, err := kind.ServedBy(ctx, &remote.Clients)
			if len(served) > 0 && have == nil {
				j.say("host: lacks the CRD %s, and the remote's may not be read; join again with --crd-file", kind.Name())
			}
			return none, err
		}
	}
	if err != nil || source == nil || kind.Among(source.Versions()) == nil {
		return none, err
	}
	version := kind.Among(source.Versions()).Resource.Version
	object := install.Object{Unstructured: source.ForHost(version)}
	if have == nil || have.GetAnnotations()[marks.CreatedAnnotation] != "" {
		object.Annotate(marks.CreatedAnnotation, "true")
	}
	if have == nil {
		return object, nil
	}
	// A CRD that loses a field or a version takes it from every object that the host has.
	dropped := source.Lacks(have, version)
	for _, served := range have.Versions() {
		if !slices.Contains(source.Versions(), served) || source.Converts() && served != version {
			dropped = append(dropped, "version "+served)
		}
	}
	switch {
	case len(have.Lacks(source, version)) == 0:
	case have.Converts():
		j.say("host: its CRD %s is older, and is left to the operator whose webhook it uses", kind.Name())
	case len(dropped) > 0:
		j.say("host: its CRD %s is left as it is, since the other would drop %s", kind.Name(), crds.Few(dropped))
	default:
		return object, nil
	}
	return none, nil
}
