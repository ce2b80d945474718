//go:build bench

package bench

import (
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/test/bench/room"
	"github.com/farnode/farnode/test/player"
)

// gpuCluster plays the kubelets and the operator of a remote, whose own scheduler places the pods.
type gpuCluster struct {
	*backlog
	side     *side
	kubelets *player.Player
	operator stage

	// mu guards gangs, which are by the name of their work.
	mu    sync.Mutex
	gangs map[string]*gang
}

// A gang is the pods of one workload. None starts until all have a node, and each holds its GPUs meanwhile.
type gang struct {
	job   object
	bound map[types.UID]*corev1.Pod
	ended int
}

func (b *backlog) playRemote(s *side) {
	c := &gpuCluster{backlog: b, side: s, operator: make(stage, inFlight), gangs: map[string]*gang{}}
	c.kubelets = player.New(player.Options{Client: s.core, Dynamic: s.dynamic, Workers: inFlight, OnError: func(err error) {
		// The watch brings the newer version.
		if !apierrors.IsConflict(err) {
			b.abort(err)
		}
	}})
	go c.kubelets.Run(b.ctx)
	b.follow(b.ctx, s, rayJobs{}, b.namespace, c.seeJob)
	b.follow(b.ctx, s, pods{}, b.namespace, func(o object) { c.seePod(o.(*corev1.Pod)) })
}

func (c *gpuCluster) seeJob(job object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if g := c.gangs[job.GetName()]; g != nil && g.job.GetUID() == job.GetUID() {
		return
	}
	w := c.mix[job.GetName()]
	c.gangs[w.Name] = &gang{job: job, bound: map[types.UID]*corev1.Pod{}}
	c.note(room.Started, w, "")
	c.operator.run(c.rig, func() error { return c.makePods(job, w.Replicas) })
}

// makePods goes by the head's template, which the workers share.
func (c *gpuCluster) makePods(job object, replicas int) error {
	fields, _, err := unstructured.NestedMap(job.(*unstructured.Unstructured).Object, "spec", "rayClusterSpec", "headGroupSpec", "template")
	if err != nil {
		return err
	}
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &pod); err != nil {
		return err
	}
	pod.Namespace = job.GetNamespace()
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, job.GetObjectKind().GroupVersionKind())}
	for i := range replicas {
		pod.Name = fmt.Sprint(job.GetName(), "-", i)
		if _, err := (pods{}).create(c.ctx, c.side, &pod); err != nil {
			return err
		}
	}
	return nil
}

func (c *gpuCluster) seePod(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	w := c.mix[pod.Labels[workLabel]]
	g := c.gangs[w.Name]
	if g == nil {
		g = &gang{bound: map[types.UID]*corev1.Pod{}}
		c.gangs[w.Name] = g
	}
	before := g.bound[pod.UID]
	g.bound[pod.UID] = pod
	switch {
	case before == nil:
		c.admit(w, g, pod)
	case len(g.bound) == w.Replicas:
		c.play(w, pod)
	}
	if before != nil && !(pods{}).succeeded(before) && (pods{}).succeeded(pod) {
		c.note(room.Frees, w, pod.Spec.NodeName)
		if g.ended++; g.ended == w.Replicas {
			c.report(g, `{"status": {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}}`)
		}
	}
}

// admit takes a pod that has just been given its node.
func (c *gpuCluster) admit(w work, g *gang, pod *corev1.Pod) {
	if g.job == nil {
		c.note(room.Started, w, "")
	}
	c.note(room.Takes, w, pod.Spec.NodeName)
	if len(g.bound) == w.Replicas {
		for _, member := range g.bound {
			c.play(w, member)
		}
		c.report(g, `{"status": {"jobDeploymentStatus": "Running", "jobStatus": "RUNNING"}}`)
	}
}

func (c *gpuCluster) play(w work, pod *corev1.Pod) {
	c.kubelets.See(player.Copy{
		Object: pod, Resource: pods{}.resource(), Container: "task", Script: player.Script{Runs: w.runs}, StartedAt: pod.CreationTimestamp,
		Bound: true, Running: pod.Status.Phase == corev1.PodRunning, Ended: pods{}.succeeded(pod),
	})
}

// report writes the status of a gang's job, if it has one.
func (c *gpuCluster) report(g *gang, patch string) {
	if g.job == nil {
		return
	}
	c.operator.run(c.rig, func() error {
		_, err := rayJobs{}.patch(c.ctx, c.side, g.job, types.MergePatchType, patch, "status")
		return err
	})
}
