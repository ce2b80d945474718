package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// applyClusterWide applies objects that have no namespace, and deletes them when the test ends.
func applyClusterWide(r *rig, c *sandbox.Cluster, manifests ...string) {
	r.Helper()
	for _, object := range c.Apply(r, "", r.expand(strings.Join(manifests, "\n---\n"))) {
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		r.Cleanup(func() {
			_ = c.Dynamic.Resource(resource).Delete(context.Background(), object.GetName(), metav1.DeleteOptions{})
		})
	}
}

// addRemoteDisk gives the remote a volume of a storage class, with one file that holds the class's name.
func addRemoteDisk(r *rig, class string) {
	dir := r.TempDir()
	r.must(os.WriteFile(filepath.Join(dir, "disk"), []byte(class), 0o644))
	applyClusterWide(r, r.remote, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s},
  spec: {storageClassName: %[1]s, capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], hostPath: {path: %q}}}`, class, dir))
}

func pvcSpec(fields string) string {
	return "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}, " + fields + "}"
}

const mappingsConfig = `mappings:
  claims: [{name: data, remote: their-data}, {namespace: somebody-else, name: private}]
  storageClasses: [{name: fast, remote: $NODE-scratch}]
  priorityClasses: [{name: $NODE, remote: $NODE-theirs}, {name: $NODE-dropped, remote: ""}]
  runtimeClasses: [{name: $NODE, remote: $NODE-theirs}, {name: $NODE-dropped, remote: ""}]
  resourceClaims: [{name: gpu, remote: their-gpu}]
  resourceClaimTemplates: [{name: gpus, remote: their-gpus}]
  secrets: [{name: bucket, remote: their-bucket}]
  configMaps: [{name: region}]
`

func classManifests(name string, priority int, cpu string) []string {
	return []string{
		fmt.Sprintf("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: %d, preemptionPolicy: Never}",
			name, priority),
		fmt.Sprintf("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: %s}, "+
			"handler: runc, overhead: {podFixed: {cpu: %s}}}", name, cpu),
	}
}

func TestPVCsAndClassesAreMappedOrRefused(t *testing.T) {
	parallel(t)
	r := newRig(t, setup{before: func(r *rig, o *sandbox.FarnodeOptions) { o.Config += r.expand(mappingsConfig) }})
	applyClusterWide(r, r.remote, classManifests("$NODE-theirs", 7, "2m")...)
	for _, name := range []string{"$NODE", "$NODE-dropped", "$NODE-unmapped"} {
		applyClusterWide(r, r.host, classManifests(name, 5, "1m")...)
	}
	// Admission follows the classes with a lag. These are the last that were made on each cluster.
	const trial = "{apiVersion: v1, kind: Pod, metadata: {name: trial}, " +
		"spec: {priorityClassName: %s, runtimeClassName: %[1]s, containers: [{name: main, image: none}]}}"
	routingAwaitAdmission(r, r.host, r.namespace, routingPods, fmt.Sprintf(trial, "$NODE-unmapped"), "priority:5")
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods, fmt.Sprintf(trial, "$NODE-theirs"), "priority:7")

	r.run("a PVC, and a generic ephemeral volume", func(r *rig) {
		box.NeedNodes(r)
		addRemoteDisk(r, r.node+"-data")
		addRemoteDisk(r, r.node+"-scratch")
		r.remote.Apply(r, r.remoteNamespace,
			"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: their-data}, "+pvcSpec("storageClassName: "+r.node+"-data")+"}")
		parityPod{script: "cat /data/disk; echo; cat /scratch/disk",
			main: "volumeMounts: [{name: data, mountPath: /data}, {name: scratch, mountPath: /scratch}]",
			spec: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: scratch, ephemeral: {volumeClaimTemplate: {" +
				pvcSpec("storageClassName: fast") + "}}}]",
		}.create(r, "disks")
		parityAwaitOutput(r, "disks", r.expand("$NODE-data $NODE-scratch"))
		pvcs := func(c *sandbox.Cluster, namespace string) func() (any, error) {
			return func() (any, error) {
				return c.Kubectl(r, "get", "pvc", "-n", namespace,
					"-o", `jsonpath={range .items[?(@.spec.storageClassName!="slow")]}{.metadata.name}={.status.phase} {end}`), nil
			}
		}
		parityAwait(r, "the host's PVCs", "disks-scratch=Pending ", pvcs(r.host, r.namespace))
		parityAwait(r, "the remote's PVCs", "disks-scratch=Bound their-data=Bound ", pvcs(r.remote, r.remoteNamespace))
		r.kubectl("delete", "pod/disks")
		parityAwait(r, "the remote's PVCs", "their-data=Bound ", pvcs(r.remote, r.remoteNamespace))
	})
	r.run("classes, ResourceClaims and the remote's own Secrets", func(r *rig) {
		box.NeedNodes(r)
		// A ResourceClaim for no devices needs no driver.
		const devices = `{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: %sgpu}, spec: {}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: %[1]sgpus}, spec: {spec: {}}}
---
`
		r.apply(fmt.Sprintf(devices, "") + secretManifest("bucket", "", "KEY: ours"))
		r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(devices, "their-")+secretManifest("their-bucket", "", "KEY: theirs")+
			"\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: region}, data: {REGION: east}}")
		parityPod{script: "echo $KEY $REGION", main: "envFrom: [{secretRef: {name: bucket}}, {configMapRef: {name: region}}]",
			spec: "priorityClassName: $NODE, runtimeClassName: $NODE, " +
				"resourceClaims: [{name: a, resourceClaimName: gpu}, {name: b, resourceClaimTemplateName: gpus}]",
		}.create(r, "classes")
		parityAwaitOutput(r, "classes", "theirs east")
		spec := r.awaitCopy("classes").Spec
		r.equal("the copy", []any{spec.PriorityClassName, *spec.Priority, *spec.RuntimeClassName, spec.Overhead.Cpu(),
			*spec.ResourceClaims[0].ResourceClaimName, *spec.ResourceClaims[1].ResourceClaimTemplateName},
			r.expand("[$NODE-theirs 7 $NODE-theirs 2m their-gpu their-gpus]"))
		r.equal("the host's Secret on the remote", secretCopiesOf(r, "bucket"), absentObject)
	})
	r.run("a class can be mapped to none", func(r *rig) {
		parityPod{spec: parityIdle + "priorityClassName: $NODE-dropped, runtimeClassName: $NODE-dropped"}.create(r, "classless")
		spec := r.awaitCopy("classless").Spec
		r.equal("the copy", []any{spec.PriorityClassName, *spec.Priority, spec.RuntimeClassName, spec.Overhead}, "[ 0 <nil> map[]]")
	})
	r.run("all else is refused with the setting that would allow it", func(r *rig) {
		ephemeral := func(fields string) parityPod {
			return parityMounting("ephemeral: {volumeClaimTemplate: {"+pvcSpec("storageClassName: slow, "+fields)+"}}", "")
		}
		for name, refused := range map[string]struct {
			pod   parityPod
			words string
		}{
			"no-claim":           {parityMounting("persistentVolumeClaim: {claimName: their-data}", ""), "mappings.claims"},
			"no-others-claim":    {parityMounting("persistentVolumeClaim: {claimName: private}", ""), "mappings.claims"},
			"no-clone":           {ephemeral("dataSource: {kind: PersistentVolumeClaim, name: their-data}"), "mappings.claims"},
			"no-existing-volume": {ephemeral("volumeName: theirs"), "cannot pick an existing volume"},
			"no-priority":        {parityPod{spec: "priorityClassName: $NODE-unmapped"}, "mappings.priorityClasses"},
			"no-runtime":         {parityPod{spec: "runtimeClassName: $NODE-unmapped"}, "mappings.runtimeClasses"},
			"no-device":          {parityPod{spec: "resourceClaims: [{name: a, resourceClaimName: other}]"}, "mappings.resourceClaims"},
			"no-template": {
				parityPod{spec: "resourceClaims: [{name: a, resourceClaimTemplateName: other}]"}, "mappings.resourceClaimTemplates",
			},
			"no-host-path":    {parityMounting("hostPath: {path: /nonexistent}", ""), "allow.hostPath"},
			"no-host-network": {parityPod{spec: "hostNetwork: true"}, "allow.hostNamespaces"},
			"no-privileges":   {parityPod{main: "securityContext: {privileged: true}"}, "allow.privileged"},
		} {
			refused.pod.create(r, name, unschedulable)
			parityAwaitRefusal(r, name, refused.words)
		}
	})
	r.run("a refused pod of a ReplicaSet waits, and is not replaced without end", func(r *rig) {
		r.apply(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web},
  spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
  spec: {nodeSelector: {farnode.dev/cluster: $NODE}, priorityClassName: $NODE-unmapped, containers: [{name: main, image: none}]}}}}`)
		parityAwait(r, "its pods", "Pending Refused", func() (any, error) {
			return r.kubectl("get", "pods", "-l", "app=web", "-o", "jsonpath={.items[*].status.phase} {.items[*].status.reason}"), nil
		})
	})
}
