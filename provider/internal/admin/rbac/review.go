package rbac

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
)

// Asker asks a cluster whether somebody may do one thing.
type Asker func(context.Context, *authorizationv1.ResourceAttributes) (bool, error)

// Self asks about the client's own user, which every user may.
func Self(client kubernetes.Interface) Asker {
	return func(ctx context.Context, action *authorizationv1.ResourceAttributes) (bool, error) {
		answer, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
			&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: action}}, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	}
}

// Account asks about a service account.
func Account(client kubernetes.Interface, account types.NamespacedName) Asker {
	return func(ctx context.Context, action *authorizationv1.ResourceAttributes) (bool, error) {
		answer, err := client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			ResourceAttributes: action, User: serviceaccount.MakeUsername(account.Namespace, account.Name),
			Groups: append(serviceaccount.MakeGroupNames(account.Namespace), user.AllAuthenticated),
		}}, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	}
}

// Split returns the parts of the rights that are held and those that are not. Each has one resource.
func (ask Asker) Split(ctx context.Context, all []Right) (held, missing []Right, err error) {
	var singles []Right
	for _, r := range all {
		for _, resource := range r.Resources {
			r.Resources = []string{resource}
			singles = append(singles, r)
		}
	}
	allowed := make([][]string, len(singles))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, r := range singles {
		group.Go(func() (err error) {
			allowed[i], err = ask.verbs(ctx, r)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	for i, r := range singles {
		lacks := r
		if lacks.Verbs = slices.DeleteFunc(slices.Clone(r.Verbs), func(verb string) bool { return slices.Contains(allowed[i], verb) }); len(lacks.Verbs) > 0 {
			missing = append(missing, lacks)
		}
		if r.Verbs = allowed[i]; len(r.Verbs) > 0 {
			held = append(held, r)
		}
	}
	return held, missing, nil
}

func (ask Asker) verbs(ctx context.Context, r Right) (allowed []string, err error) {
	for _, verb := range r.Verbs {
		action := &authorizationv1.ResourceAttributes{Namespace: r.Namespace, Verb: verb, Group: r.APIGroups[0]}
		action.Resource, action.Subresource, _ = strings.Cut(r.Resources[0], "/")
		if len(r.ResourceNames) > 0 {
			action.Name = r.ResourceNames[0]
		}
		if may, err := ask(ctx, action); err != nil {
			return nil, err
		} else if may {
			allowed = append(allowed, verb)
		}
	}
	return allowed, nil
}
