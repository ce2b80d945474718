package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/admin/inventory"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/placement"
)

func (d *Doctor) checkDeployment(ctx context.Context) {
	c := d.check("deployment")
	if d.Installed == nil {
		c.skip("none in namespace %q, so the settings are those of doctor's flags", d.Namespace)
		return
	}
	if d.Installed.Broken != nil {
		d.check("config").fail(d.Installed.Broken.Error(), "apply a good one: "+d.again(" --config FILE --remote-namespace NAMESPACE"))
	}
	deployment := d.Installed.Deployment
	pods, err := install.Pods(ctx, d.Host, deployment)
	if err != nil {
		c.cannot(err)
		return
	}
	switch trouble := install.TroubleOf(deployment, pods); {
	case trouble == nil:
		c.ok("%d of %d replicas are ready, with image %s", deployment.Status.ReadyReplicas, *deployment.Spec.Replicas, d.Image)
	case trouble.Fix != "":
		c.fail(trouble.Cause, trouble.Fix)
	default:
		c.warn(trouble.Cause, fmt.Sprintf("if that lasts, see: kubectl -n %s describe pods -l %s", d.Namespace, install.Labels(d.Owner.Node)))
	}
	if d.AdmissionPolicies {
		d.checkPolicies(ctx)
	}
}

// manyPolicies is where they begin to cost more than the write itself.
const manyPolicies = 10

func (d *Doctor) checkPolicies(ctx context.Context) {
	// Those of any node of the namespace cover this one too.
	ours := metav1.ListOptions{LabelSelector: install.AppLabel + "=" + marks.Manager}
	list, err := d.Host.Core.AdmissionregistrationV1().ValidatingAdmissionPolicies().List(ctx, ours)
	switch c := d.check("policies"); {
	case err != nil && !apierrors.IsNotFound(err):
		c.cannot(err)
	case err != nil || !slices.ContainsFunc(list.Items, d.IsFence):
		c.warn("the admission policies that keep farnode to its node, and users from forging its records, are missing", "apply them: "+d.again(""))
	case len(list.Items) > manyPolicies:
		c.warn(fmt.Sprintf("the host evaluates %d admission policies of farnode's on every write to a pod, which slows them all", len(list.Items)),
			"keep those of one node, and set admissionPolicies=false for the others that Helm installs, or --admission-policies=false with --dry-run")
	}
}

func (d *Doctor) checkNode() {
	c, name := d.check("node"), d.Owner.Node
	if d.node == nil {
		c.fail("the host has no node "+name, "farnode registers it when it starts; mend the other failures")
		return
	}
	if ready := placement.NodeCondition(d.node, corev1.NodeReady); ready.Status != corev1.ConditionTrue {
		c.fail("it is not Ready: "+ready.Message, "farnode must run, and reach the remote; mend the other failures")
		return
	}
	if d.node.Spec.Unschedulable {
		c.fail("it is cordoned, and takes no new work", "kubectl uncordon "+name)
		return
	}
	for _, taint := range d.node.Spec.Taints {
		if taint.Key != marks.ProviderTaint && !marks.Ours(taint.Key) && taint.Effect != corev1.TaintEffectPreferNoSchedule &&
			!strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			c.warn("it has the taint "+taint.ToString()+", and takes only pods that tolerate that", fmt.Sprintf("kubectl taint node %s %s-", name, taint.Key))
			return
		}
	}
	c.ok("Ready, served by %s", d.node.Status.NodeInfo.ContainerRuntimeVersion)
}

// certificateMargin is less than a third of any certificate's life that is measured in days. farnode renews at a third.
const certificateMargin = 6 * time.Hour

func (d *Doctor) checkCertificate(ctx context.Context) {
	c := d.check("certificate")
	if d.node == nil || placement.NodeCondition(d.node, corev1.NodeReady).Status == corev1.ConditionUnknown {
		c.skip("no farnode serves the node")
		return
	}
	if api := placement.NodeCondition(d.node, marks.KubeletAPIReady); api.Status != corev1.ConditionTrue {
		c.fail("logs and exec cannot be served: "+api.Message, "do what that says; or choose another signer with kubeletAPI.signerName")
		return
	}
	expiry := inventory.ReadingsOf(ctx, d.Host, d.Owner.Node).CertificateExpiry
	err := d.Host.Core.CoreV1().RESTClient().Get().Resource("nodes").Name(d.Owner.Node).SubResource("proxy").Suffix("healthz").MaxRetries(0).Do(ctx).Error()
	switch {
	case apierrors.IsForbidden(err):
		c.cannot(err)
	case err != nil:
		c.fail("the host's API server cannot use farnode's kubelet API, so logs and exec fail: "+err.Error(), d.kubeletFix(err))
	case expiry.IsZero():
		c.ok("the host's API server reaches the kubelet API, and trusts it")
	case time.Until(expiry) < certificateMargin && d.Config.KubeletAPI.CertificateLifetime.Duration == 0:
		c.warn("the serving certificate ends on "+date(expiry), "replace the files that kubeletAPI.certFile names, or see why the signer does not renew it")
	default:
		c.ok("the host's API server reaches the kubelet API, and trusts it until %s", date(expiry))
	}
}

func (d *Doctor) kubeletFix(err error) string {
	switch words := err.Error(); {
	case strings.Contains(words, "x509"):
		return "the host verifies kubelets' certificates: turn kubeletAPI.selfSigned off, and use a signer or files that it trusts"
	case apierrors.IsUnauthorized(err):
		return "farnode does not know the CA of the API server's client certificate: set kubeletAPI.clientCAFile"
	default:
		return fmt.Sprintf("let the API server reach farnode's pods on port %d; on k3s, start the servers with --egress-selector-mode=disabled",
			cmp.Or(d.node.Status.DaemonEndpoints.KubeletEndpoint.Port, int32(d.Config.KubeletAPI.Port)))
	}
}

func date(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }
