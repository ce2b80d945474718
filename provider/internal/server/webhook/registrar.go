package webhook

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	registrationinformers "k8s.io/client-go/informers/admissionregistration/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/server/serving"
)

const (
	hostTimeout       = 15 * time.Second
	firstRetryDelay   = 500 * time.Millisecond
	resyncInterval    = time.Minute
	resyncWithoutNode = 5 * time.Second
)

// registrar keeps the MutatingWebhookConfiguration as it should be.
type registrar struct {
	options      Options
	certificates *serving.Rotation
	registered   atomic.Bool

	// stored is what the host returned for the last write. A comparison with what
	// was sent would take the host's defaults for a change.
	stored *registrationv1.MutatingWebhookConfiguration
	// bundle holds the CAs of that write.
	bundle []byte
}

func (r *registrar) run(ctx context.Context) {
	defer r.registered.Store(false)
	var wg sync.WaitGroup
	defer wg.Wait()
	changed := make(chan struct{}, 1)
	wg.Go(func() { r.watch(ctx, changed) })

	// The limiter slows down a fight with something else that keeps rewriting the configuration.
	limiter := flowcontrol.NewTokenBucketRateLimiter(1, 10)
	retryDelay := serving.RetryDelay(firstRetryDelay)
	for limiter.Wait(ctx) == nil {
		err := r.reconcile(ctx)
		if ctx.Err() != nil {
			return
		}
		var delay time.Duration
		if err != nil {
			r.options.Log.WithError(err).Warn("Cannot register the admission webhook on the host")
			delay = retryDelay()
		} else {
			retryDelay = serving.RetryDelay(firstRetryDelay)
			delay = resyncDelay(r.stored)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(delay):
		}
	}
}

// resyncDelay is how long to wait for what no event announces: the renewal of the certificate, and a new Node.
func resyncDelay(stored *registrationv1.MutatingWebhookConfiguration) time.Duration {
	if len(stored.OwnerReferences) == 0 {
		return resyncWithoutNode
	}
	return resyncInterval
}

// watch signals each change of the configuration. It selects by name, which is
// what lets a rule with resourceNames allow the list and the watch.
func (r *registrar) watch(ctx context.Context, changed chan<- struct{}) {
	signal := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	name := marks.WebhookConfiguration(r.options.NodeName)
	informer := registrationinformers.NewFilteredMutatingWebhookConfigurationInformer(r.options.Host, 0, nil,
		func(o *metav1.ListOptions) {
			o.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
		})
	// This fails only for an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    signal,
		UpdateFunc: func(_, object any) { signal(object) },
		DeleteFunc: signal,
	})
	informer.RunWithContext(ctx)
}

func (r *registrar) reconcile(ctx context.Context) error {
	if err := r.certificates.Renew(time.Now()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	client := r.options.Host.AdmissionregistrationV1().MutatingWebhookConfigurations()
	name := marks.WebhookConfiguration(r.options.NodeName)

	live, err := client.Get(ctx, name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		live = &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}}
	} else if err != nil {
		return fmt.Errorf("reading MutatingWebhookConfiguration %s: %w", name, err)
	}

	intact := !missing && r.stored != nil && equality.Semantic.DeepEqual(live.Webhooks, r.stored.Webhooks)
	r.registered.Store(intact)
	bundle := r.certificates.CABundle()
	owners := r.owners(ctx, live.OwnerReferences)
	upToDate := intact && bytes.Equal(bundle, r.bundle) && equality.Semantic.DeepEqual(owners, live.OwnerReferences)
	if upToDate {
		return nil
	}

	live.Webhooks = webhooks(r.options, bundle)
	live.OwnerReferences = owners
	if missing {
		live, err = client.Create(ctx, live, metav1.CreateOptions{})
	} else {
		live, err = client.Update(ctx, live, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing MutatingWebhookConfiguration %s: %w", name, err)
	}
	r.stored = live
	r.bundle = bundle
	r.registered.Store(true)
	r.options.Log.WithField("configuration", name).Info("Registered the admission webhook")
	return nil
}

// owners makes the Node the owner, so that deleting it leaves no webhook behind.
// The webhook works without one, so a failure here holds nothing up.
func (r *registrar) owners(ctx context.Context, current []metav1.OwnerReference) []metav1.OwnerReference {
	node, err := r.options.Host.CoreV1().Nodes().Get(ctx, r.options.NodeName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		r.options.Log.WithError(err).Debug("Cannot read the Node that should own the admission webhook")
		return current
	}
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
}
