package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

// remoteNetwork is what the network has in one remote namespace.
type remoteNetwork struct {
	relays []corev1.Pod
	// standIns are the host Services that have one.
	standIns []types.NamespacedName
}

func (d *Doctor) checkRelays(ctx context.Context) (findings []Finding) {
	if d.remote == nil {
		return []Finding{skip("the remote cannot be asked for its relays with farnode's credentials")}
	}
	found := map[string]remoteNetwork{}
	for _, scope := range d.remote.Scopes() {
		if err := d.readRemoteNetwork(ctx, scope, found); err != nil {
			return []Finding{notChecked(err)}
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(found)) {
		if d.Config.NeedsRelays(namespace) {
			findings = append(findings, judgeRelays(&d.Config, namespace, found[namespace], d.listed)...)
		}
	}
	return findings
}

// readRemoteNetwork adds to found a namespace that the config names, or each that has a relay or a stand-in.
func (d *Doctor) readRemoteNetwork(ctx context.Context, scope string, found map[string]remoteNetwork) error {
	ofKind := func(kind string) metav1.ListOptions {
		return metav1.ListOptions{LabelSelector: d.Owner.Labels(kind).String()}
	}
	pods, podsErr := d.remote.Core.CoreV1().Pods(scope).List(ctx, ofKind(marks.RelayKind))
	services, servicesErr := d.remote.Core.CoreV1().Services(scope).List(ctx, ofKind(marks.HostServiceKind))
	if err := cmp.Or(podsErr, servicesErr); err != nil {
		return err
	}
	if scope != metav1.NamespaceAll {
		found[scope] = remoteNetwork{}
	}
	for _, pod := range pods.Items {
		if d.Owner.IsRelay(&pod) && pod.DeletionTimestamp == nil {
			network := found[pod.Namespace]
			network.relays = append(network.relays, pod)
			found[pod.Namespace] = network
		}
	}
	for _, standIn := range services.Items {
		if service, isStandIn := d.Owner.HostService(&standIn); isStandIn {
			network := found[standIn.Namespace]
			network.standIns = append(network.standIns, service)
			found[standIn.Namespace] = network
		}
	}
	return nil
}

func judgeRelays(c *config.Config, namespace string, found remoteNetwork, listed []corev1.Service) []Finding {
	ready, wanted := 0, max(c.Network.Relay.Replicas, len(found.relays))
	for _, pod := range found.relays {
		if kinds.IsPodReady(&pod) {
			ready++
		}
	}
	finding := ok("%d of %d relays are ready in %q on the remote", ready, wanted, namespace)
	if ready < wanted {
		finding = warn(finding.Detail, fmt.Sprintf("see why with, on the remote: kubectl -n %s describe pods --selector %s",
			namespace, marks.RelayLabel))
	}
	if ready == 0 {
		finding.Result = Fail
	}
	return append([]Finding{finding}, judgeStandIns(c, namespace, found.standIns, listed)...)
}

func judgeStandIns(c *config.Config, namespace string, standIns []types.NamespacedName, listed []corev1.Service) []Finding {
	var have, missing []string
	for _, service := range listed {
		key := cluster.Key(&service)
		ports := translate.HostServicePorts(&service)
		usedHere := c.Remote.Namespace != "" || c.Network.Allows(key, namespace)
		switch {
		case len(ports) == 0 || !usedHere:
		case slices.Contains(standIns, key):
			have = append(have, key.String())
		default:
			missing = append(missing, key.String())
		}
	}
	isSharedWithListed := c.Remote.Namespace != "" && len(c.Network.HostAPI) > 0
	servesHostAPI := isSharedWithListed || c.Network.ListsAccountIn(namespace)
	if servesHostAPI && !slices.Contains(standIns, marks.HostAPIService) {
		missing = append(missing, "the host's API")
	}
	switch {
	case len(missing) > 0:
		return []Finding{fail(fmt.Sprintf("%q on the remote has no stand-in for %s, so new pods wait", namespace, install.FirstFew(missing)),
			"kubectl describe of the Service or of a waiting pod on the host says why, such as a quota on the remote's Services")}
	case len(have) > 0:
		return []Finding{ok("%q on the remote has a stand-in for %s", namespace, install.FirstFew(have))}
	}
	return nil
}
