package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

const provisionVolumes = "volumes: {provision: true}\n"

// withVolumes turns volumes.provision on, with the rules that join would grant for it, and under its admission policy.
// The class "disk" of createClass is mapped to "mapped", and the claim "mapped" to "theirs".
func withVolumes(t *testing.T, s setup) setup {
	s.before = func(r *rig, o *sandbox.FarnodeOptions) {
		o.Config += provisionVolumes + fmt.Sprintf("mappings: {storageClasses: [{name: %[1]s-disk, remote: %[1]s-mapped}], "+
			"claims: [{name: mapped, remote: theirs}]}\n", r.namespace)
		// The policy knows farnode by its account, and so binds no other test's.
		r.hostUser = r.host.ServiceAccount(t, r.namespace, "farnode-"+r.node)
		r.host.GrantClusterWide(t, r.hostUser, box.HostRules(t, r.node, provisionVolumes)...)
		o.HostKubeconfig = r.hostUser.Kubeconfig
		r.remote.Grant(t, r.remoteUser, r.remoteNamespace, sandbox.Rule("", "persistentvolumeclaims", "get list watch create patch delete"))
		// Without labels, no other test's doctor counts it.
		r.applyOwnPolicy("volumes", nil, "", "--namespace", r.namespace, "--provision-volumes")
	}
	return s
}

// applyClusterWide applies an object that has no namespace, and deletes it when the test ends.
func (r *rig) applyClusterWide(c *sandbox.Cluster, manifest string) {
	r.Helper()
	object := c.Apply(r, "", manifest)[0]
	r.Cleanup(func() {
		_ = c.KubectlCommand(context.Background(), "delete", object.GetKind(), object.GetName(), "--wait=false").Run()
	})
}

// createClass returns the name of a StorageClass that is the test's own.
func (r *rig) createClass(c *sandbox.Cluster, suffix, fields string) (name string) {
	r.Helper()
	name = r.namespace + "-" + suffix
	r.applyClusterWide(c, "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: "+name+"}, "+fields+"}")
	return name
}

// createClaim makes a host claim of 1Mi. fields go into its spec.
func (r *rig) createClaim(name, fields string) {
	r.Helper()
	if !strings.Contains(fields, "accessModes") {
		fields += ", accessModes: [ReadWriteOnce]"
	}
	r.apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + "}, spec: {resources: {requests: {storage: 1Mi}}, " + fields + "}}")
}

func usingClaims(names ...string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		for _, name := range names {
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
			p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
			main := &p.Spec.Containers[0]
			main.VolumeMounts = append(main.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: "/" + name})
		}
	}
}

func (r *rig) hostClaim(name string) (*corev1.PersistentVolumeClaim, error) {
	return r.host.Client.CoreV1().PersistentVolumeClaims(r.namespace).Get(r.Context(), name, metav1.GetOptions{})
}

func (r *rig) remoteClaim(name string) (*corev1.PersistentVolumeClaim, error) {
	return r.remote.Client.CoreV1().PersistentVolumeClaims(r.remoteNamespace).Get(r.Context(), name, metav1.GetOptions{})
}

// awaitClaimTwin returns the twin that a host claim says it has on this rig's remote.
func (r *rig) awaitClaimTwin(name string) (twin *corev1.PersistentVolumeClaim) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		claim, err := r.hostClaim(name)
		if err != nil {
			return err
		}
		twinName, isHere := strings.CutPrefix(claim.Annotations["farnode.dev/twin"], r.node+"/"+r.remoteNamespace+"/")
		if !isHere {
			return fmt.Errorf("claim %s has no twin on %s: %v", name, r.node, claim.Annotations)
		}
		twin, err = r.remoteClaim(twinName)
		return err
	})
	return twin
}

// awaitTwinCondition waits until a condition of a host claim, as "STATUS REASON MESSAGE", starts with a pattern.
func (r *rig) awaitTwinCondition(name string, kind corev1.PersistentVolumeClaimConditionType, pattern string) {
	r.Helper()
	parityAwait(r, "the condition "+string(kind)+" of "+name, pattern+".*", func() (any, error) {
		claim, err := r.hostClaim(name)
		if err != nil {
			return nil, err
		}
		for _, c := range claim.Status.Conditions {
			if c.Type == kind {
				return fmt.Sprint(c.Status, " ", c.Reason, " ", c.Message), nil
			}
		}
		return "none", nil
	})
}

// volumesOf lists the volumes that are or were for the claims of a namespace, as CLAIM=placeholder or CLAIM=disk.
func (r *rig) volumesOf(c *sandbox.Cluster, namespace string) string {
	r.Helper()
	list, err := c.Client.CoreV1().PersistentVolumes().List(r.Context(), metav1.ListOptions{})
	r.must(err)
	var all []string
	for _, volume := range list.Items {
		kind := "disk"
		if volume.Spec.CSI != nil && volume.Spec.CSI.Driver == "remote.farnode.dev" {
			kind = "placeholder"
		}
		if ref := volume.Spec.ClaimRef; ref != nil && ref.Namespace == namespace {
			all = append(all, ref.Name+"="+kind)
		}
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}
