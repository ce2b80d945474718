package rbac

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
)

// Reviewer asks a cluster, by an access review, whether somebody may do one thing.
type Reviewer func(context.Context, *authorizationv1.ResourceAttributes) (bool, error)

// Self asks about the client's own user, which every user may.
func Self(client kubernetes.Interface) Reviewer {
	return func(ctx context.Context, action *authorizationv1.ResourceAttributes) (bool, error) {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: action}}
		answer, err := client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	}
}

// Account asks about a service account.
func Account(client kubernetes.Interface, account types.NamespacedName) Reviewer {
	return func(ctx context.Context, action *authorizationv1.ResourceAttributes) (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			ResourceAttributes: action,
			User:               serviceaccount.MakeUsername(account.Namespace, account.Name),
			Groups:             append(serviceaccount.MakeGroupNames(account.Namespace), user.AllAuthenticated),
		}}
		answer, err := client.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	}
}

const concurrentReviews = 8

// Split returns the parts of the rules that are held and those that are not. Each has one resource.
func (review Reviewer) Split(ctx context.Context, rules []Rule) (held, missing []Rule, err error) {
	singles := onePerResource(rules)
	allowed, denied := make([][]string, len(singles)), make([][]string, len(singles))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentReviews)
	for i, r := range singles {
		group.Go(func() (err error) {
			allowed[i], denied[i], err = review.verbs(ctx, r)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, nil, err
	}
	for i, r := range singles {
		if len(allowed[i]) > 0 {
			held = append(held, r.withVerbs(allowed[i]))
		}
		if len(denied[i]) > 0 {
			missing = append(missing, r.withVerbs(denied[i]))
		}
	}
	return held, missing, nil
}

func onePerResource(rules []Rule) (singles []Rule) {
	for _, r := range rules {
		for _, resource := range r.Resources {
			single := r
			single.Resources = []string{resource}
			singles = append(singles, single)
		}
	}
	return singles
}

func (review Reviewer) verbs(ctx context.Context, r Rule) (allowed, denied []string, err error) {
	for _, verb := range r.Verbs {
		action := &authorizationv1.ResourceAttributes{Namespace: r.Namespace, Verb: verb, Group: r.APIGroups[0]}
		action.Resource, action.Subresource, _ = strings.Cut(r.Resources[0], "/")
		if len(r.ResourceNames) > 0 {
			action.Name = r.ResourceNames[0]
		}
		may, err := review(ctx, action)
		switch {
		case err != nil:
			return nil, nil, err
		case may:
			allowed = append(allowed, verb)
		default:
			denied = append(denied, verb)
		}
	}
	return allowed, denied, nil
}
