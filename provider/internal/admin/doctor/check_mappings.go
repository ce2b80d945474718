package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

// maxLookups bounds the remote namespaces in which one target is looked for.
const maxLookups = 20

// sighting is where a target was looked for, by the outcome.
type sighting struct {
	found, absent []string
	// unknown is the first reason why it could not be told.
	unknown error
}

func checkMappings(ctx context.Context, d *Doctor) (findings []Finding) {
	targets := targetsOf(&d.Config)
	if len(targets) == 0 {
		return nil
	}
	if d.remote == nil {
		return []Finding{skip("could not tell whether what the config names exists, as the remote cannot be asked")}
	}
	l := d.newLookup(ctx)
	var present []string
	for _, t := range targets {
		switch finding := l.check(ctx, t); {
		case finding.Result == OK:
			present = append(present, finding.Detail)
		case !slices.Contains(findings, finding):
			findings = append(findings, finding)
		}
	}
	if len(present) > 0 {
		findings = append(findings, ok("the remote has %s", install.FirstFew(present)))
	}
	return findings
}

func (l lookup) check(ctx context.Context, t target) Finding {
	if t.kind == schedulerKind {
		return skip("could not tell whether the remote runs the %s, since no object stands for one", t)
	}
	if own := (types.NamespacedName{Namespace: l.Config.Remote.Namespace, Name: t.name}); t.kind == accountKind && own == l.remote.Account() {
		return fail(fmt.Sprintf("the %s is farnode's own, so work that would get it is refused", t), "name another in farnode's config")
	}
	namespaces, err := l.remoteNamespacesFor(t)
	s := sighting{unknown: err}
	for _, namespace := range namespaces {
		switch err := l.find(ctx, t, namespace); {
		case err == nil:
			s.found = append(s.found, namespace)
		case errors.Is(err, errAbsent):
			s.absent = append(s.absent, namespace)
		case s.unknown == nil:
			s.unknown = err
		}
	}
	return judgeTarget(t, s)
}

// remoteNamespacesFor returns those whose work gets a target. With an error, there may be more.
func (d *Doctor) remoteNamespacesFor(t target) ([]string, error) {
	if shared := d.Config.Remote.Namespace; shared != "" {
		return []string{shared}, nil
	}
	served, err := d.served()
	isClass := t.kind == priorityClassKind || t.kind == runtimeClassKind || t.kind == storageClassKind
	users := slices.DeleteFunc(slices.Clone(served), func(name string) bool { return len(t.usedBy) > 0 && !t.usedBy.Match(name) })
	if len(users) > maxLookups {
		if users = users[:maxLookups]; !isClass {
			err = fmt.Errorf("doctor has looked in only %d of the namespaces that may use it", maxLookups)
		}
	}
	return users, err
}

// judgeTarget fails only if no work can have the target. One that several namespaces may use need not be meant for them all.
func judgeTarget(t target, s sighting) Finding {
	fix := "have it made on the remote, or mend the name in farnode's config"
	lacks := fmt.Sprintf("the remote lacks the %s, so work in %s that gets it cannot start", t, install.FirstFew(s.absent))
	switch {
	case len(s.absent) > 0 && len(s.found) == 0 && s.unknown == nil:
		return fail(lacks, fix)
	case len(s.absent) > 0:
		return warn(lacks, fix+"; or limit that setting to the namespaces which it is for")
	case s.unknown != nil:
		return couldNotTell(fmt.Sprint("whether the remote has the ", t), s.unknown.Error(),
			"run doctor with a --remote-context that may read it, or ask the remote's owner")
	case len(s.found) == 0:
		return skip("could not tell whether the remote has the %s, as no namespace that gets it may use the node", t)
	default:
		return ok("%s %s", t.kind.Kind, t.name)
	}
}
