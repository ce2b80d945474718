// Package policies keeps an operator on the host from running the node's jobs a second time.
//
// For each kind that the host serves it keeps two ValidatingAdmissionPolicies. The host evaluates them by itself,
// so they hold while farnode is down, and they refuse no job. desired.go says what they hold.
package policies

import (
	"context"
	"time"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/placement"
)

const (
	policyResource  = "validatingadmissionpolicies"
	bindingResource = "validatingadmissionpolicybindings"

	establishTimeout = 15 * time.Second
	// admissionLag is twice the period at which an API server reads its policies. It cannot be asked, as the host may have several.
	admissionLag = 2 * time.Second
)

// Options are what the controller works with.
type Options struct {
	Host         *cluster.Host
	Installation cluster.Installation
	Policy       *placement.Policy
	// Definitions are the kinds that the node follows. It takes new jobs only of the Enabled ones.
	Definitions, Enabled []*kinds.Definition
}

// Controller keeps the policies. Its one key is the node's name.
type Controller struct {
	Options
	queue queue.Queue[string]
}

// New returns a controller that has yet to make any request.
func New(o Options) *Controller {
	return &Controller{Options: o, queue: queue.New(func(string) queue.Flow { return queue.Flow{} })}
}

// Establish writes the policies, and gives a change the time to come into force. Call it before the node claims any job.
// A failure holds nothing up, since an installation whose role predates the policies must go on working.
func (c *Controller) Establish(ctx context.Context, log logrus.FieldLogger) {
	attempt, cancel := context.WithTimeout(ctx, establishTimeout)
	defer cancel()
	changed, err := c.reconcile(attempt)
	if exposed := err != nil && len(c.Definitions) > 0; exposed && ctx.Err() == nil {
		log.WithError(err).Warn("an operator on the host could run forwarded jobs a second time; farnode doctor says what is missing")
	}
	if changed {
		select {
		case <-ctx.Done():
		case <-time.After(admissionLag):
		}
	}
}

// Run repairs the policies until ctx ends.
func (c *Controller) Run(ctx context.Context, log logrus.FieldLogger) {
	for _, resource := range []string{policyResource, bindingResource} {
		stored := cluster.NewCache(cluster.CacheOptions[*unstructured.Unstructured]{
			Source: c.Host.Custom(admissionv1.SchemeGroupVersion.WithResource(resource)).Source,
			Labels: cluster.PoliciesOf(c.Installation.Node).LabelSelector, LongWatch: true,
		})
		stored.OnChange(func(*unstructured.Unstructured, bool) { c.Resync() })
		stored.OnState(c.Resync)
		stored.Start(ctx, metav1.NamespaceAll)
	}
	c.queue.Run(ctx, log, 1, func(ctx context.Context, _ string) error {
		_, err := c.reconcile(ctx)
		if apierrors.IsForbidden(err) {
			// Establish has logged that, and a fault is tried again in silence.
			return fault.Wait(fault.HostError, "%v", err)
		}
		return err
	})
}

// Resync has the policies looked at again, as when a CRD has come or gone.
func (c *Controller) Resync() { c.queue.Add(c.Installation.Node) }

// Depth returns how many reconciles wait.
func (c *Controller) Depth() int { return c.queue.Len() }
