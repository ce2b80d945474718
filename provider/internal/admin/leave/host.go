package leave

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

func (l *Leave) cleanHost(ctx context.Context) error {
	work, err := l.inventory(ctx)
	if err != nil {
		return err
	}
	if err := l.Host.RemoveEndpointSlices(ctx, l.Owner.Node); err != nil {
		return fmt.Errorf("deleting the node's EndpointSlices: %w", err)
	}
	for _, w := range work.Workloads {
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return l.letGo(ctx, w) })
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("letting go of %s: %w", w, err)
		}
	}
	if lost := len(work.Unfinished()); lost > 0 {
		l.say("host: marked %d unfinished workloads as lost", lost)
	}
	for _, shadow := range work.Shadows {
		if err := l.Host.DeleteShadow(ctx, shadow); err != nil {
			return fmt.Errorf("deleting a shadow: %w", err)
		}
	}
	if err := l.removeQuotaPods(ctx, work); err != nil {
		return err
	}
	if err := l.removeNode(ctx); err != nil {
		return err
	}
	if err := l.removeCRDs(ctx); err != nil {
		return err
	}
	if err := l.removeLogClaim(ctx); err != nil {
		return err
	}
	installed, err := install.OnHost(ctx, l.Host, l.Namespace, l.Owner.Node)
	if err != nil {
		return err
	}
	for _, object := range installed {
		if err := object.Remove(ctx, l.Host.Dynamic, l.Owner.Node); err != nil {
			return err
		}
	}
	if err := install.RemoveUnusedCommon(ctx, l.Host); err != nil {
		return err
	}
	l.say("host: removed the node and its installation. Kubernetes deletes the pods that ran on it within a minute")
	return l.removeNamespace(ctx, &l.Host.Clients, "host", l.Namespace)
}

// letGo reports a workload that has not ended as lost.
func (l *Leave) letGo(ctx context.Context, w inventory.Workload) error {
	message := fmt.Sprintf("node %q left the cluster, and how it ended is not known", l.Owner.Node)
	if l.cutShort[w.String()] {
		message = fmt.Sprintf("node %q left the cluster before it ended", l.Owner.Node)
	}
	switch {
	case !w.Taken:
		return nil
	case w.Pod != nil:
		return l.letGoOfPod(ctx, w, message)
	default:
		return l.letGoOfResource(ctx, w, message)
	}
}

func (l *Leave) letGoOfPod(ctx context.Context, w inventory.Workload, message string) error {
	pod, err := l.Host.Pods().Live(ctx, w.Namespace, w.Name)
	if pod == nil || pod.UID != w.Pod.UID {
		return err
	}
	if kinds.PodOutcome(pod) == kinds.Unfinished {
		_, err = l.Host.Pods().UpdateStatus(ctx, translate.LostPod(pod, message, l.Host.Now()), marks.Manager)
	}
	return err
}

// letGoOfResource takes the record only from an object that has ended, which no node claims again.
func (l *Leave) letGoOfResource(ctx context.Context, w inventory.Workload, message string) error {
	d := w.Definition
	api := l.Host.Custom(d.Resource.GVR())
	object, err := api.Live(ctx, w.Namespace, w.Name)
	if object == nil || object.GetUID() != w.Resource.GetUID() {
		return err
	}
	if d.Outcome(object) == kinds.Unfinished {
		failed := translate.LostResource(&l.Config, d, object, message, l.Host.Now())
		if failed == nil {
			return api.DeleteUnchanged(ctx, object)
		}
		if object, err = api.UpdateStatus(ctx, failed, marks.Manager); err != nil {
			return err
		}
	}
	statusSaysEnded := d.Outcome(object) != kinds.Unfinished && !d.RecordsLoss()
	if statusSaysEnded && marks.RecordOf(object).Node != "" {
		const withoutRecord = `{"metadata":{"resourceVersion":%q,"annotations":{%q:null}}}`
		patch := fmt.Appendf(nil, withoutRecord, object.GetResourceVersion(), marks.RecordAnnotation)
		_, err = api.Patch(ctx, object, types.MergePatchType, patch)
	}
	return err
}

// removeNode removes what a running farnode makes for itself.
func (l *Leave) removeNode(ctx context.Context) error {
	type named struct {
		resource        schema.GroupVersionResource
		namespace, name string
	}
	node := l.Owner.Node
	if err := l.Host.RemovePolicies(ctx, node); err != nil {
		return fmt.Errorf("deleting the node's admission policies: %w", err)
	}
	leases := coordinationv1.SchemeGroupVersion.WithResource("leases")
	all := []named{
		{admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"), "", marks.WebhookConfiguration(node)},
		{leases, l.Config.Host.LeaseNamespace, marks.LeaderLease(node)},
		{leases, corev1.NamespaceNodeLease, node},
		{corev1.SchemeGroupVersion.WithResource("configmaps"), l.OwnNamespace(), marks.LogPositions(node)},
		{corev1.SchemeGroupVersion.WithResource("secrets"), l.OwnNamespace(), marks.HostAPISecret(node)},
	}
	requests := certificatesv1.SchemeGroupVersion.WithResource("certificatesigningrequests")
	events := corev1.SchemeGroupVersion.WithResource("events")
	list, err := l.Host.Metadata.Resource(requests).List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing CertificateSigningRequests: %w", err)
	}
	for _, request := range list.Items {
		if request.GenerateName == install.Name(node)+"-" {
			all = append(all, named{requests, "", request.Name})
		}
	}
	about := fields.Set{"involvedObject.kind": "Node", "involvedObject.name": node}
	if list, err = l.Host.Metadata.Resource(events).List(ctx, metav1.ListOptions{FieldSelector: about.AsSelector().String()}); err != nil {
		return fmt.Errorf("listing events: %w", err)
	}
	for _, event := range list.Items {
		all = append(all, named{events, event.Namespace, event.Name})
	}
	for _, o := range append(all, named{corev1.SchemeGroupVersion.WithResource("nodes"), "", node}) {
		err := l.Host.Metadata.Resource(o.resource).Namespace(o.namespace).Delete(ctx, o.name, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting %s %s: %w", o.resource.Resource, o.name, err)
		}
	}
	return nil
}
