package webhook

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sirupsen/logrus"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/retry"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/server/serving"
)

const (
	hostTimeout     = 15 * time.Second
	firstRetryDelay = 500 * time.Millisecond
	// resyncInterval is how long to wait for what no event announces, such as the renewal of the certificate.
	resyncInterval = time.Minute
	// drainTime lets the host's API servers learn that a replica has gone before it stops answering.
	drainTime = time.Second
)

// registrar keeps a replica's entries in the MutatingWebhookConfiguration.
type registrar struct {
	replica
	hooks        func() []hook
	certificates *serving.Rotation
	log          logrus.FieldLogger
	// changed has room for one signal.
	changed chan struct{}

	registered atomic.Bool
	// dropOthers has the next write remove the other replicas' entries. Those that live see that, and add theirs again.
	dropOthers atomic.Bool
}

func (r *registrar) name() string { return marks.WebhookConfiguration(r.installation.Node) }

func (r *registrar) resync() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *registrar) run(ctx context.Context) {
	defer r.registered.Store(false)
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { r.watch(ctx) })

	// The limiter slows down a fight with something else that keeps rewriting the configuration.
	limiter := flowcontrol.NewTokenBucketRateLimiter(2, 30)
	retryDelay := serving.RetryDelay(firstRetryDelay)
	for limiter.Wait(ctx) == nil {
		err := r.reconcile(ctx)
		if ctx.Err() != nil {
			return
		}
		delay := resyncInterval
		if err != nil {
			r.log.WithError(err).Warn("Cannot register the admission webhook on the host")
			delay = retryDelay()
		} else {
			retryDelay = serving.RetryDelay(firstRetryDelay)
		}
		select {
		case <-ctx.Done():
		case <-r.changed:
		case <-time.After(delay):
		}
	}
}

// watch signals each change of the configuration. It selects by name, which is
// what lets a rule with resourceNames allow the list and the watch.
func (r *registrar) watch(ctx context.Context) {
	stored := cluster.NewCache(cluster.CacheOptions[*registrationv1.MutatingWebhookConfiguration]{
		Source: r.installation.Webhooks(), LongWatch: true, Fields: fields.OneTermEqualSelector(metav1.ObjectNameField, r.name()).String(),
	})
	stored.OnChange(func(*registrationv1.MutatingWebhookConfiguration, bool) { r.resync() })
	stored.Run(ctx, metav1.NamespaceAll)
}

func (r *registrar) reconcile(ctx context.Context) error {
	if err := r.certificates.Renew(time.Now()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	owners, err := r.installation.Owners(ctx)
	if err != nil {
		return err
	}
	own, alone := r.entries(r.hooks(), r.certificates.CABundle()), r.dropOthers.Load()
	err = r.edit(ctx, func(c *registrationv1.MutatingWebhookConfiguration) {
		if alone {
			c.Webhooks = nil
		}
		c.Webhooks, c.OwnerReferences = r.among(c.Webhooks, own), owners
	})
	if err != nil {
		return err
	}
	if alone {
		r.dropOthers.Store(false)
	}
	if !r.registered.Swap(true) {
		r.log.WithField("configuration", r.name()).Info("Registered the admission webhook")
	}
	return nil
}

// withdraw takes the replica's entries out, so that no creation waits for an address that has gone.
func (r *registrar) withdraw(ctx context.Context) {
	attempt, cancel := context.WithTimeout(ctx, hookTimeout)
	defer cancel()
	err := r.edit(attempt, func(c *registrationv1.MutatingWebhookConfiguration) { c.Webhooks = r.without(c.Webhooks) })
	if err != nil {
		r.log.WithError(err).Warn("Cannot take this replica out of the admission webhook; the next to start or lead does that")
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(drainTime):
	}
}

// edit writes the configuration if change changes it. One that is missing counts as empty.
func (r *registrar) edit(ctx context.Context, change func(*registrationv1.MutatingWebhookConfiguration)) error {
	client := r.installation.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	anotherWasFirst := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, anotherWasFirst, func() error {
		live, err := client.Get(ctx, r.name(), metav1.GetOptions{})
		missing := apierrors.IsNotFound(err)
		if missing {
			live = &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: r.name()}}
		} else if err != nil {
			return err
		}
		wanted := live.DeepCopy()
		change(wanted)
		switch {
		case equality.Semantic.DeepEqual(wanted, live):
			return nil
		case missing:
			_, err = client.Create(ctx, wanted, metav1.CreateOptions{})
		default:
			_, err = client.Update(ctx, wanted, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("writing MutatingWebhookConfiguration %s: %w", r.name(), err)
	}
	return nil
}

// Unregister deletes the configuration of a webhook that has been turned off. If farnode may not, that has no effect any more.
func Unregister(ctx context.Context, installation cluster.Installation) error {
	name := marks.WebhookConfiguration(installation.Node)
	if may, err := installation.MayDelete(ctx, configurationResource, name); !may {
		return err
	}
	err := installation.Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(ctx, name, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
