package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// A newerField is a patch to a pod spec that Kubernetes keeps by default from 1.since on.
type newerField struct {
	since       int
	patch, name string
}

const imageVolume = "volumes: [{name: model, image: {reference: none}}]"

// newerFields are added by overlays, so that each reaches the remote whatever the host's version is.
var newerFields = map[string]newerField{
	"harmless": {0, "hostUsers: true, securityContext: {supplementalGroupsPolicy: Merge}", ""},
	"label-keys": {31, "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
		"[{topologyKey: zone, labelSelector: {}, matchLabelKeys: [field]}]}}", "[0].matchLabelKeys"},
	"read-only": {31, "volumes: [{name: v, emptyDir: {}}], " +
		"containers: [{name: main, volumeMounts: [{name: v, mountPath: /v, readOnly: true, recursiveReadOnly: Enabled}]}]",
		"spec.containers[main].volumeMounts[/v].recursiveReadOnly"},
	"proc-mount": {33, "hostUsers: false, containers: [{name: main, securityContext: {procMount: Unmasked}}]",
		"spec.containers[main].securityContext.procMount, spec.hostUsers"},
	"groups":    {33, "securityContext: {supplementalGroupsPolicy: Strict}", "supplementalGroupsPolicy"},
	"resources": {34, "resources: {limits: {memory: 64Mi}}", "spec.resources"},
	"image":     {35, imageVolume + ", containers: [{name: main, volumeMounts: [{name: model, mountPath: /m}]}]", "spec.volumes[model].image"},
	"bundle": {35, "volumes: [{name: v, projected: {sources: [{clusterTrustBundle: {name: b, path: b}}]}}]",
		"spec.volumes[v].projected.sources[0].clusterTrustBundle"},
}

func withNewerField(name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Labels = map[string]string{"field": name} }
}

func TestAFieldThatTheRemoteDropsGetsItsWorkloadRefused(t *testing.T) {
	parallel(t)
	config := "overlays:\n"
	for _, name := range slices.Sorted(maps.Keys(newerFields)) {
		config += fmt.Sprintf("- {name: %[1]s, target: {podSpecs: true, selector: {matchLabels: {field: %[1]s}}}, patch: {%s}}\n",
			name, newerFields[name].patch)
	}
	r := playedRig(t, setup{config: config})
	r.runSteps(
		step{"side by side", func(r *rig) {
			r.run("a pod runs only on a version that keeps its fields", checkNewerFieldsOfPods)
			r.run("a StatefulSet's pod waits with no more copies, until the field has gone", checkARefusedPodIsTriedInDryRuns)
			r.run("admission may take away a limit, but not the pod's user", checkWhatAdmissionMayRemove)
			r.run("a job is refused for what its pods would lose, and so is an edit", checkNewerFieldsOfJobs)
			if r.host.AtLeast(33) && !r.remote.AtLeast(33) {
				r.run("a resize is refused", checkAResizeIsRefused)
			}
		}},
		step{"a copy that a crash left unchecked never starts", checkAnUncheckedCopyNeverStarts},
		step{"a job waits while the remote cannot be asked", checkAJobWaitsForItsTrial},
	)
}

// awaitRefusalFor also checks that the copy has gone, and was never scheduled.
func (r *rig) awaitRefusalFor(name, field string) {
	r.Helper()
	status := r.awaitPhase(name, corev1.PodFailed).Status
	r.equal("the reason of "+name, status.Reason, "RemoteRefused")
	r.checkHas("the message of "+name, status.Message, field, "(Kubernetes v"+r.remote.Release.Version+")", "upgrade the remote")
	awaitGone(r, r.remotePod, name)
	r.equal("bindings of "+name, len(r.remote.Audit(r, func(e sandbox.AuditEvent) bool {
		return e.Object.Subresource == "binding" && e.Object.Namespace == r.remoteNamespace && e.Object.Name == name
	})), 0)
}

func checkNewerFieldsOfPods(r *rig) {
	for name, field := range newerFields {
		if r.remote.AtLeast(field.since) {
			r.create(name, "true", withNewerField(name), unschedulable)
		} else {
			r.create(name, "true", withNewerField(name))
		}
	}
	own := r.create("own", "true", unschedulable, func(p *corev1.Pod) { p.Spec.HostUsers = new(false) })
	for name, field := range newerFields {
		if r.remote.AtLeast(field.since) {
			r.awaitCopy(name)
		} else {
			r.awaitRefusalFor(name, field.name)
		}
	}
	if own.Spec.HostUsers != nil && !r.remote.AtLeast(33) {
		r.awaitRefusalFor("own", "spec.hostUsers")
	} else {
		r.equal("the copy has hostUsers", r.awaitCopy("own").Spec.HostUsers != nil, own.Spec.HostUsers != nil)
	}
}

func checkARefusedPodIsTriedInDryRuns(r *rig) {
	r.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web, field: image}}, spec: {
  nodeSelector: {farnode.dev/cluster: $NODE}, containers: [{name: main, image: none}]}}}}`)
	r.awaitEvent("web-0", "RemoteRefused", "spec.volumes[model].image")
	pod := r.awaitPhase("web-0", corev1.PodPending)
	sandbox.Eventually(r, func() error {
		dryRuns := r.remote.Audit(r, func(e sandbox.AuditEvent) bool { return e.Object.Name == "farnode-dry-run-"+string(pod.UID) })
		return wantThat(len(dryRuns) >= 2, "farnode has tried again %d times", len(dryRuns))
	})
	r.equal("copies", r.creations("web-0"), 1)
	parityPatch(r, "web-0", "metadata: {labels: {field: null}}")
	r.awaitCopy("web-0")
}

func checkWhatAdmissionMayRemove(r *rig) {
	routingHook{cluster: r.remote, namespace: r.remoteNamespace, resource: routingPods, labels: "policy: strict",
		spec: func(object []byte) (any, error) {
			var pod corev1.Pod
			err := json.Unmarshal(object, &pod)
			pod.Spec.Containers[0].Image, pod.Spec.Containers[0].Resources.Limits, pod.Spec.SecurityContext = "mirrored", nil, nil
			return pod.Spec, err
		},
	}.start(r)
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods, routingPod("trial", "policy: strict"), "mirrored")
	const labels = "labels: {policy: strict}"
	parityPod{metadata: labels, main: "resources: {limits: {cpu: 1m}}"}.create(r, "limited", unschedulable)
	parityPod{metadata: labels, spec: "securityContext: {runAsUser: 1000}"}.create(r, "unprivileged")
	r.equal("the image", r.awaitCopy("limited").Spec.Containers[0].Image, "mirrored")
	r.awaitEvent("limited", "FieldsDropped", "spec.containers[main].resources.limits")
	r.awaitRefusalFor("unprivileged", "spec.securityContext.runAsUser")
}

// createJobWith makes a TFJob whose template has further fields, and a mount of a volume that its operator would add.
func (r *rig) createJobWith(name, fields string) {
	r.Helper()
	r.apply(`{apiVersion: kubeflow.org/v1, kind: TFJob, metadata: {name: ` + name + `, labels: {` + routingSelected + `}},
  spec: {tfReplicaSpecs: {Worker: {template: {spec: {
  containers: [{name: tensorflow, volumeMounts: [{name: later, mountPath: /later}]}], ` + fields + `}}}}}}`)
}

func checkNewerFieldsOfJobs(r *rig) {
	const template = ` in spec.tfReplicaSpecs.Worker.template.spec`
	jobs := routingKind{r, sandbox.TFJob}
	r.createJobWith("model-job", imageVolume)
	r.createJobWith("users-job", "hostUsers: false")
	r.createJobWith("plain-job", "")
	r.awaitJob("model-job", "Failed/RemoteRefused")
	r.awaitEvent("model-job", "RemoteRefused", "volumes[model].image"+template)
	r.equal("copies", r.creations("model-job"), 0)
	if r.remote.AtLeast(33) {
		jobs.awaitForwarded("users-job")
	} else {
		r.awaitEvent("users-job", "RemoteRefused", "hostUsers"+template)
		r.equal("copies", r.creations("users-job"), 0)
	}

	jobs.awaitForwarded("plain-job")
	jobs.change("plain-job", "/spec/tfReplicaSpecs/Worker/template/spec/volumes", `[{"name": "model", "image": {"reference": "none"}}]`)
	r.awaitEvent("plain-job", "ChangeRefused", "volumes[model].image"+template)
	r.equal("the edit arrived", strings.Contains(jobs.field(jobs.awaitForwarded("plain-job"), "spec"), "model"), false)
}

func checkAResizeIsRefused(r *rig) {
	parityPod{main: "resources: {requests: {cpu: 1m}}"}.create(r, "resized", unschedulable)
	r.awaitCopy("resized")
	parityPatch(r, "resized", "spec: {containers: [{name: main, resources: {requests: {cpu: 2m}}}]}", "resize")
	r.awaitEvent("resized", "ChangeRefused", "has no pods/resize")
}

func checkAnUncheckedCopyNeverStarts(r *rig) {
	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Verb == "create" && e.IsWrite() && e.Object.Resource == "pods" {
			e.Forward()
			r.farnode.Kill()
			e.Drop()
		}
	})
	r.create("crashed", "true", withNewerField("image"))
	r.farnode.Wait()
	r.link.Hook(nil)
	left, err := r.remotePod("crashed")
	r.must(err)
	r.equal("the gates of what the crash left", len(left.Spec.SchedulingGates), 1)
	r.farnode.Restart()
	r.awaitRefusalFor("crashed", "spec.volumes[model].image")
}

func checkAJobWaitsForItsTrial(r *rig) {
	// A quota without scopes would hold the job for room, before its trial.
	r.remote.Apply(r, r.remoteNamespace,
		`{apiVersion: v1, kind: ResourceQuota, metadata: {name: full}, spec: {hard: {pods: "1"}, scopes: [NotTerminating]}}`)
	routingAwaitAdmission(r, r.remote, r.remoteNamespace, routingPods, routingPod("trial", ""), "exceeded quota")
	r.createJobWith("waiting-job", imageVolume)
	r.awaitEvent("waiting-job", "QuotaFull", "cannot tell yet whether the remote keeps volumes[model].image")
	r.remoteKubectl("delete", "resourcequota", "full")
	r.awaitJob("waiting-job", "Failed/RemoteRefused")
	r.equal("copies", r.creations("waiting-job"), 0)
}

func TestDoctorAndJoinNameAVersionOutsideTheRange(t *testing.T) {
	parallel(t)
	sh, flags := newDoctorRig(t, setup{})
	sh.awaitFinding("versions", "ok", "the remote has Kubernetes v"+sh.remote.Release.Version, flags...)
	claim := func(link *sandbox.Link, version string) {
		link.Hook(func(e *sandbox.Exchange) {
			if e.Request.URL.Path == "/version" {
				e.Reply(`{"gitVersion": "` + version + `"}`)
			}
		})
	}
	claim(sh.link, "v1.29.9")
	sh.awaitFinding("versions", "warn", `the remote has Kubernetes v1.29.9, which is older`, flags...)

	// This join stops before it changes anything, since the host's pods could not reach the link.
	host := sh.host.Link(t)
	claim(host, "v1.99.0")
	joined := sh.try("join", sh.node+"-2", "--kubeconfig", host.As(sh.host.Admin(t)).Kubeconfig,
		"--remote-kubeconfig", sh.link.As(sh.remoteUser).Kubeconfig)
	sh.checkHas("join", joined.Stdout, `warning: the host has Kubernetes v1.99.0, which is newer`)
}

func TestTheHostAcceptsTheChart(t *testing.T) {
	parallel(t)
	r, inCheckout := offlineRig(t)
	namespace := sandbox.Namespace(t, r.host)
	manifest := r.shell(box.Helm(r)).do("template", sandbox.UniqueName(t), inCheckout("manifests/helm/farnode"), "--namespace", namespace,
		"--kube-version", r.host.Release.Version, "--set=existingSecret=remote,config.network.inbound=true,config.webhook.enabled=true")
	result := r.host.TryKubectl(t, manifest, "create", "--dry-run=server", "--validate=strict", "-f", "-")
	r.must(wantThat(result.ExitCode == 0, "the host refuses the chart: %s", result.Stderr))
	r.checkHas("what the host accepts", result.Stdout, "deployment.apps/", "validatingadmissionpolicy.admissionregistration.k8s.io/")
}
