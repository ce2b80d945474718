package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/farnode/farnode/test/sandbox"
)

func TestAServiceInFrontOfAJobResolvesOnTheRemote(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	host, west := box.Cluster(t, "host"), box.Cluster(t, "west")
	host.InstallCRDs(t, sandbox.TFJob)
	west.NeedTrainingOperator(t)
	r := newKindsRig(t, host, west, "tensorflow", "")
	const ofJob, isChief = "training.kubeflow.org/job-name: served", "training.kubeflow.org/replica-type: chief"
	pod := func(script string) string {
		container := r.expand(parityContainer("tensorflow", script+"; "+untilStopped, ""))
		return fmt.Sprintf("{nodeSelector: {%s}, containers: [%s]}", r.selector, container)
	}
	fetch := func(address string) string {
		return "until wget -qO- http://" + address + "/ 2>/dev/null; do sleep 0.3; done"
	}

	r.apply(serviceManifest("front", "", ofJob+", "+isChief) + "\n---\n" + serviceManifest("database", "", "app: postgres"))
	// The worker puts the name together itself, so only the Service's selector can have got it its alias.
	job := r.submit(sandbox.TFJob.Resource, tensorflowKind.manifest("served",
		pod("hostname >/tmp/index.html; httpd -p 8000 -h /tmp"), pod("s=fro; "+fetch("${s}nt."+r.namespace))))
	r.awaitShadows(job, trainingJobLabel+"served", 2, corev1.PodRunning)

	r.runSteps(
		step{"for the job's own pods, by its full name", func(r *rig) {
			parityAwait(r, "the worker's output", `served-chief-0\s*`, func() (any, error) { return parityLog(r, "served-worker-0", "tensorflow") })
		}},
		step{"for a plain pod, if it is made while the job runs", func(r *rig) {
			r.apply(serviceManifest("late", "", isChief))
			awaitCopiedService(r, "late", "chief", func(s *corev1.Service) any { return s.Spec.Selector["training.kubeflow.org/replica-type"] })
			r.create("client", fetch("late"))
			parityAwaitOutput(r, "client", "served-chief-0")
		}},
		step{"a label that only the remote has given gets it no Service", func(r *rig) {
			parityPatchCopy(r, "served-chief-0", "metadata: {labels: {app: postgres}}")
			r.awaitEvent("database", "NotReachable", "only the remote says that they have the label app")
			_, err := remoteService(r)("database")
			r.equal("the Service stays on the host", apierrors.IsNotFound(err), true)
		}},
		step{"a name that the operator has taken stays the operator's", func(r *rig) {
			r.apply(serviceManifest("served-worker-0", "", ofJob))
			r.awaitEvent("served-worker-0", "Translated", "the Service that a job's operator makes")
		}},
		step{"the copy goes with the job", func(r *rig) {
			r.kubectl("delete", "tfjob", "served")
			sandbox.Within(r, 2*sandbox.Timeout, func() error {
				_, err := remoteService(r)("front")
				return wantThat(apierrors.IsNotFound(err), "the copy is still there")
			})
		}},
	)
}
