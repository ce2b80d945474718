package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

// The clusters have no node and no operator, and CRDs that no other test is to see.
func TestClustersServicesAndSchedulesAreForwardedWithTheirRealCRDs(t *testing.T) {
	parallel(t)
	host, remote := box.ControlPlane(t, "host"), box.ControlPlane(t, "remote")
	examples := map[string]sandbox.Kind{
		"raycluster.yaml": sandbox.RayCluster, "rayservice.yaml": sandbox.RayService,
		"raycronjob.yaml": sandbox.RayCronJob, "scheduledsparkapplication.yaml": sandbox.ScheduledSparkApplication,
	}
	for _, kind := range examples {
		host.InstallCRDs(t, kind)
		remote.InstallCRDs(t, kind)
	}
	remote.InstallCRDs(t, sandbox.RayJob)
	r := newSoleTenantRig(t, host, remote, "raycluster,rayservice,raycronjob,scheduledspark", "mappings: {serviceAccounts: [{name: spark}]}")
	r.checkScheduleTakesOnlyWhatItsRunsDo()
	for file, kind := range examples {
		r.run(file, func(r kindsRig) {
			statuses := embeddingKinds()[kind.Name]
			waiting := r.submit(kind.Resource, statuses.manifest("waits", fmt.Sprintf(
				"{nodeSelector: {%s}, containers: [{name: main, image: none, envFrom: [{secretRef: {name: absent}}]}]}", r.selector)))
			r.awaitStatus(waiting, statuses.waiting.template, statuses.waiting.want)

			example := r.submit(kind.Resource, exampleManifest(r.T, file, r.node))
			routingKind{r.rig, kind}.awaitForwarded(example.GetName())
			r.remoteKubectl("delete", kind.Resource.Resource, example.GetName(), "--wait=false")
			r.awaitEvent(example.GetName(), "Lost", "")
			r.awaitStatus(example, statuses.failed.template, statuses.failed.want)
		})
	}
}

func rayClusterOf(name, pod string) string {
	return fmt.Sprintf("{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: %s}, spec: {headGroupSpec: {template: {spec: %s}}}}", name, pod)
}

func rayCronJobOf(name, pod string) string {
	return fmt.Sprintf(`{apiVersion: ray.io/v1, kind: RayCronJob, metadata: {name: %s}, spec: {schedule: "0 3 * * *", jobTemplate: {spec: {
  entrypoint: ls, submissionMode: HTTPMode, rayClusterSpec: {headGroupSpec: {template: {spec: %s}}}}}}}`, name, pod)
}

// embeddingKinds says how each kind shows that it waits for the Secret "absent", and that its copy is lost.
func embeddingKinds() map[string]unsentKind {
	const conditions = "{.conditions[*].type} {.conditions[*].status} {.conditions[0].message}"
	return map[string]unsentKind{
		"RayCluster": {
			sandbox.RayCluster.Resource, rayClusterOf,
			statusReading{"{.state}|{.reason}", `\|.*absent.*`}, statusReading{"{.state}|{.reason}", `failed\|farnode: Lost: .*`},
		},
		"RayService": {
			sandbox.RayService.Resource, func(name, pod string) string {
				return fmt.Sprintf("{apiVersion: ray.io/v1, kind: RayService, metadata: {name: %s}, "+
					"spec: {rayClusterConfig: {headGroupSpec: {template: {spec: %s}}}}}", name, pod)
			},
			statusReading{conditions, "Ready False .*absent.*"}, statusReading{conditions, "Ready Failed False True .*remote.*"},
		},
		"RayCronJob": {
			sandbox.RayCronJob.Resource, rayCronJobOf, statusReading{"{@}", "{}"}, statusReading{"{@}", "{}"},
		},
		"ScheduledSparkApplication": {
			sandbox.ScheduledSparkApplication.Resource, func(name, pod string) string {
				return fmt.Sprintf(`{apiVersion: sparkoperator.k8s.io/v1beta2, kind: ScheduledSparkApplication, metadata: {name: %s},
  spec: {schedule: "0 3 * * *", template: {type: Python, sparkVersion: 4.1.2, mainApplicationFile: "local:///job.py",
  executor: {}, driver: {template: {spec: %s}}}}}`, name, pod)
			},
			statusReading{"{.scheduleState}|{.reason}", `\|.*absent.*`}, statusReading{"{.scheduleState}|{.reason}", `Failed\|Lost: .*`},
		},
	}
}

func (r kindsRig) checkScheduleTakesOnlyWhatItsRunsDo() {
	const (
		quota     = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: four}, spec: {hard: {requests.cpu: 4}}}"
		container = "containers: [{name: ray, image: none, resources: {requests: {cpu: 3}}}]"
	)
	r.apply(quota)
	r.remote.Apply(r, r.remoteNamespace, quota)
	parityAwait(r.rig, "the node's CPUs", "4", func() (any, error) {
		node, err := r.hostNode()
		if err != nil {
			return nil, err
		}
		return node.Status.Capacity.Cpu(), nil
	})
	pod := "{nodeSelector: {" + r.selector + "}, " + container + "}"
	schedule := r.submit(sandbox.RayCronJob.Resource, rayCronJobOf("idle", pod))
	owner := r.awaitJobCopy(schedule)
	r.awaitEvent("idle", "NoRunYet", "has no status yet")
	// This one fits only if the schedule holds neither room nor quota.
	r.awaitJobCopy(r.submit(sandbox.RayCluster.Resource, rayClusterOf("busy", pod)))
	r.awaitCharged(`\[busy\]`)

	for _, child := range []struct{ apiVersion, kind, spec string }{
		{"ray.io/v1", "RayJob", "{}"}, {"ray.io/v1", "RayCluster", "{headGroupSpec: {template: {}}}"}, {"v1", "Pod", "{" + container + "}"},
	} {
		owner = r.remote.Apply(r, r.remoteNamespace, fmt.Sprintf(`{apiVersion: %s, kind: %s, spec: %s, metadata: {name: idle-1, labels: {run: one},
  ownerReferences: [{apiVersion: ray.io/v1, kind: %s, name: %s, uid: %s, controller: true}]}}`,
			child.apiVersion, child.kind, child.spec, owner.GetKind(), owner.GetName(), owner.GetUID()))[0]
	}
	r.awaitShadows(schedule, "run=one", 1, corev1.PodPending)
	r.awaitEvent("idle", "HostQuotaExceeded", `"four"`)
	routingKind{r.rig, sandbox.RayCluster}.change("busy", "/spec/suspend", "true")
	r.awaitCharged(`\[idle\]`)
	r.remoteKubectl("delete", "pod/idle-1", "resourcequota/four")
	r.awaitCharged(`\[\]`)
	r.kubectl("delete", "resourcequota/four")
}

// awaitCharged waits until the list of the quota pods' owners matches a pattern.
func (r kindsRig) awaitCharged(pattern string) {
	r.Helper()
	parityAwait(r.rig, "the owners of the quota pods", pattern, func() (any, error) {
		pods, err := r.host.Client.CoreV1().Pods(r.namespace).List(r.Context(), metav1.ListOptions{LabelSelector: "farnode.dev/quota"})
		if err != nil {
			return nil, err
		}
		var owners []string
		for _, pod := range pods.Items {
			owners = append(owners, pod.OwnerReferences[0].Name)
		}
		return owners, nil
	})
}
