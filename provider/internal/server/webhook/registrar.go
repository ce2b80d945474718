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
	"k8s.io/apimachinery/pkg/util/wait"
	registrationinformers "k8s.io/client-go/informers/admissionregistration/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/farnode/farnode/provider/internal/marks"
)

const (
	hostTimeout = 15 * time.Second
	// recheckInterval paces what no event announces: renewal, and a new Node.
	recheckInterval = time.Minute
	// ownerInterval replaces it while the Node is yet to be registered.
	ownerInterval = 5 * time.Second
)

// registrar keeps the MutatingWebhookConfiguration as it should be.
type registrar struct {
	options      Options
	certificates *certificates
	registered   atomic.Bool

	// What the host stored at the last write, and the CAs in that write. To
	// compare with what was sent would take the host's defaults for a change.
	stored *registrationv1.MutatingWebhookConfiguration
	bundle []byte
}

func (r *registrar) run(ctx context.Context) {
	defer r.registered.Store(false)
	var wg sync.WaitGroup
	defer wg.Wait()
	changed := make(chan struct{}, 1)
	wg.Go(func() { r.watch(ctx, changed) })

	// If something else keeps rewriting the configuration, the quarrel is slow.
	limiter := flowcontrol.NewTokenBucketRateLimiter(1, 10)
	backoff := retryBackoff()
	for limiter.Wait(ctx) == nil {
		pause := recheckInterval
		switch err := r.sync(ctx); {
		case ctx.Err() != nil:
			return
		case err != nil:
			r.options.Log.WithError(err).Warn("Cannot register the admission webhook on the host")
			pause = backoff.Step()
		default:
			backoff = retryBackoff()
			if len(r.stored.OwnerReferences) == 0 {
				pause = ownerInterval
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(pause):
		}
	}
}

func retryBackoff() wait.Backoff {
	return wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 0.1, Steps: 10, Cap: recheckInterval}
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
	informer := registrationinformers.NewFilteredMutatingWebhookConfigurationInformer(r.options.Host, 0, nil,
		func(o *metav1.ListOptions) {
			o.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, marks.WebhookConfiguration(r.options.NodeName)).String()
		})
	// This fails only for an informer that has stopped.
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    signal,
		UpdateFunc: func(_, object any) { signal(object) },
		DeleteFunc: signal,
	})
	informer.RunWithContext(ctx)
}

func (r *registrar) sync(ctx context.Context) error {
	if err := r.certificates.renew(time.Now()); err != nil {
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
	bundle, owners := r.certificates.bundle(), r.owners(ctx, live.OwnerReferences)
	if intact && bytes.Equal(bundle, r.bundle) && equality.Semantic.DeepEqual(owners, live.OwnerReferences) {
		return nil
	}

	live.Webhooks, live.OwnerReferences = webhooks(r.options, bundle), owners
	if missing {
		live, err = client.Create(ctx, live, metav1.CreateOptions{})
	} else {
		live, err = client.Update(ctx, live, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing MutatingWebhookConfiguration %s: %w", name, err)
	}
	r.stored, r.bundle = live, bundle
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
