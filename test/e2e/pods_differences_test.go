package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/sandbox"
)

// A podScenario is one pod, and what must become of it on a real node and through farnode alike.
type podScenario struct {
	name string
	pod  parityPod
	// then acts on the pod after its creation.
	then func(r *rig, name string)
	want podOutcome
	// differs is the forwarded pod's outcome, where docs/concepts/differences.md gives a reason for another.
	differs *podOutcome
	// restless pods change or go after their outcome, so the closing look with kubectl leaves them out.
	restless bool
	// restarted pods have a lastState only if their kubelet reports before it collects the old container,
	// so two kubelets can disagree. The forwarded pod's is compared with its copy's instead.
	restarted bool
}

// A podOutcome keeps a scenario from passing because it goes wrong on both sides.
type podOutcome struct {
	// row is a pattern for READY, STATUS and RESTARTS, and output for the words that the main container prints.
	row, output string
	// says is some text in the status.
	says string
}

const (
	nextImage = "sandbox.local/next:2"
	// scenariosAtOnce bounds the scenarios under way. All at once would starve the tests that run beside this one.
	scenariosAtOnce = 12
)

func TestPodsLookTheSameOnARealKubeletAndThroughFarnode(t *testing.T) {
	parallel(t)
	box.NeedNodes(t)
	// One scenario has a sysctl that is not a safe one, for the kubelet to reject.
	r := newRig(t, setup{config: "allow: {privileged: true}\n"})
	local, forwarded := podSide{routingIn(r, sandbox.Namespace(t, r.host)), true}, podSide{r, false}
	local.apply(scenarioObjects)
	forwarded.apply(scenarioObjects)
	image := t.TempDir()
	r.must(os.WriteFile(filepath.Join(image, "version"), []byte("second\n"), 0o644))
	r.host.LoadImage(t, nextImage, image, "sh")
	r.remote.LoadImage(t, nextImage, image, "sh")

	var settled []string
	var running sync.WaitGroup
	var mu sync.Mutex
	window := make(chan struct{}, scenariosAtOnce)
	for _, scenario := range podScenarios {
		window <- struct{}{}
		running.Go(func() {
			defer func() { <-window }()
			t.Run(scenario.name, func(t *testing.T) {
				scenario.check(local.in(t), forwarded.in(t))
				if scenario.differs == nil && !scenario.restless && !scenario.restarted {
					mu.Lock()
					defer mu.Unlock()
					settled = append(settled, scenario.name)
				}
			})
		})
	}
	running.Wait()
	t.Logf("of %d scenarios, kubectl gets and describes %d", len(podScenarios), len(settled))
	sandbox.Eventually(t, func() error { return compareViews(local.printed(settled), forwarded.printed(settled)) })
}

func (s podSide) in(t *testing.T) podSide {
	sub := *s.rig
	sub.T = t
	return podSide{&sub, s.local}
}

func (c podScenario) check(local, forwarded podSide) {
	c.pod.create(local.rig, c.name, func(p *corev1.Pod) { delete(p.Spec.NodeSelector, "farnode.dev/cluster") })
	c.pod.create(forwarded.rig, c.name)
	if c.then != nil {
		c.then(local.rig, c.name)
		c.then(forwarded.rig, c.name)
	}
	sandbox.Eventually(local, func() error {
		here, err := local.view(c.name, c.want)
		if err != nil {
			return fmt.Errorf("the local pod: %w", err)
		}
		there, err := forwarded.view(c.name, *cmp.Or(c.differs, &c.want))
		if err != nil {
			return fmt.Errorf("the forwarded pod: %w", err)
		}
		if c.differs != nil {
			if c.differs.row != c.want.row || c.differs.says != c.want.says {
				return nil
			}
			there[outputField] = here[outputField]
		}
		if c.restarted {
			for _, view := range []podView{here, there} {
				maps.DeleteFunc(view, func(path, _ string) bool { return strings.Contains(path, ".lastState.") })
			}
			return errors.Join(compareViews(here, there), sameLastState(forwarded.rig, c.name))
		}
		return compareViews(here, there)
	})
	here, localErr := local.hostPod(c.name)
	there, forwardedErr := forwarded.hostPod(c.name)
	local.must(errors.Join(localErr, forwardedErr))
	local.equal("the local pod's node", cmp.Or(here.Spec.NodeName, local.host.Node), local.host.Node)
	local.equal("the forwarded pod's node", there.Spec.NodeName, forwarded.node)
}

func sameLastState(r *rig, name string) error {
	pod, hostErr := r.hostPod(name)
	copied, remoteErr := r.remotePod(name)
	if err := errors.Join(hostErr, remoteErr); err != nil {
		return err
	}
	got := pod.Status.ContainerStatuses[0].LastTerminationState.String()
	want := copied.Status.ContainerStatuses[0].LastTerminationState.String()
	return wantThat(got == want, "lastState is %s, and the copy's is %s", got, want)
}

// patchOnceUp patches a pod once it has printed "up".
func patchOnceUp(patch string, subresources ...string) func(*rig, string) {
	return func(r *rig, name string) {
		parityAwaitOutput(r, name, "up")
		parityPatch(r, name, patch, subresources...)
	}
}

// holdPod keeps a pod in sight after its deletion, as a Job's controller does, once it has printed "up".
func holdPod(r *rig, name string) {
	patchOnceUp("metadata: {finalizers: [example.com/hold]}")(r, name)
	r.Cleanup(func() {
		_, _ = r.host.Client.CoreV1().Pods(r.namespace).Patch(context.Background(), name, types.MergePatchType,
			[]byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
	})
}

func thenDelete(r *rig, name string) {
	holdPod(r, name)
	r.must(r.host.Client.CoreV1().Pods(r.namespace).Delete(r.Context(), name, metav1.DeleteOptions{}))
}

func thenEvict(r *rig, name string) {
	holdPod(r, name)
	r.must(r.host.Client.CoreV1().Pods(r.namespace).EvictV1(r.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}
