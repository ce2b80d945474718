package standin

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/farnode/farnode/test/sandbox"
)

type daskOperator struct {
	cluster   *sandbox.Cluster
	namespace string
}

// StartDask plays Dask's operator in one namespace, until the test ends.
func StartDask(t sandbox.T, c *sandbox.Cluster, namespace string) {
	t.Helper()
	InstallDaskCRDs(t, c)
	o, stopped := daskOperator{c, namespace}, make(chan struct{})
	go func() {
		defer close(stopped)
		wait.UntilWithContext(t.Context(), func(ctx context.Context) {
			if err := o.advanceAll(ctx); err != nil && ctx.Err() == nil {
				t.Logf("the stand-in for Dask will try again: %v", err)
			}
		}, 200*time.Millisecond)
	}()
	t.Cleanup(func() { <-stopped })
}

func (o daskOperator) advanceAll(ctx context.Context) error {
	jobs, err := o.cluster.Dynamic.Resource(DaskJobs).Namespace(o.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, job := range jobs.Items {
		if job.GetDeletionTimestamp() != nil {
			continue
		}
		if err := o.advance(ctx, &job); err != nil {
			return err
		}
	}
	return nil
}

// status holds the fields of a DaskJob's status that one step sets.
type status struct {
	JobStatus        string       `json:"jobStatus"`
	ClusterName      string       `json:"clusterName,omitempty"`
	JobRunnerPodName string       `json:"jobRunnerPodName,omitempty"`
	StartTime        *metav1.Time `json:"startTime,omitempty"`
	EndTime          *metav1.Time `json:"endTime,omitempty"`
}

func (o daskOperator) advance(ctx context.Context, job *unstructured.Unstructured) error {
	switch current, _, _ := unstructured.NestedString(job.Object, "status", "jobStatus"); current {
	case "":
		return o.report(ctx, job, status{JobStatus: "JobCreated"})
	case "JobCreated":
		if err := o.createParts(ctx, job); err != nil {
			return err
		}
		return o.report(ctx, job, status{JobStatus: "ClusterCreated", ClusterName: job.GetName(), JobRunnerPodName: runnerName(job)})
	case "ClusterCreated", "Running":
		return o.followRunner(ctx, job, current)
	default:
		return nil
	}
}

func (o daskOperator) followRunner(ctx context.Context, job *unstructured.Unstructured, current string) error {
	runner, err := o.cluster.Client.CoreV1().Pods(o.namespace).Get(ctx, runnerName(job), metav1.GetOptions{})
	if err != nil {
		return err
	}
	if runner.Status.Phase == corev1.PodRunning && current != "Running" {
		return o.report(ctx, job, status{JobStatus: "Running", StartTime: new(metav1.Now())})
	}
	end, ended := map[corev1.PodPhase]string{corev1.PodSucceeded: "Successful", corev1.PodFailed: "Failed"}[runner.Status.Phase]
	if !ended {
		return nil
	}
	err = o.cluster.Dynamic.Resource(dask.WithResource("daskclusters")).
		Namespace(o.namespace).Delete(ctx, job.GetName(), metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return o.report(ctx, job, status{JobStatus: end, EndTime: new(metav1.Now())})
}

func (o daskOperator) report(ctx context.Context, job *unstructured.Unstructured, s status) error {
	patch, err := json.Marshal(map[string]status{"status": s})
	if err != nil {
		return err
	}
	_, err = o.cluster.Dynamic.Resource(DaskJobs).Namespace(o.namespace).
		Patch(ctx, job.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
