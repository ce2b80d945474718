package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func TestRequestsThatOverlapOrWaitChangeNoOutcome(t *testing.T) {
	parallel(t)
	var hostLink *sandbox.Link
	r := playedRig(t, setup{before: linkToHost(&hostLink)})
	r.checkSecretsGoTogether()
	r.checkAccountIsCurrent()
	r.checkResultAheadOfRecord(hostLink)
}

// checkSecretsGoTogether lets no Secret arrive until all are on their way, and no gate be lifted until all have arrived.
func (r *rig) checkSecretsGoTogether() {
	const count = 20
	var sent, stored, storedAtUngate atomic.Int32
	allSent := make(chan struct{})
	r.link.Hook(func(e *sandbox.Exchange) {
		if e.Verb == "patch" && e.Object.Resource == "pods" {
			storedAtUngate.CompareAndSwap(0, 1+stored.Load())
		}
		if e.Verb != "create" || e.Object.Resource != "secrets" {
			return
		}
		if sent.Add(1) == count {
			close(allSent)
		}
		select {
		case <-allSent:
			if e.Forward() == http.StatusCreated {
				stored.Add(1)
			}
		case <-e.Request.Context().Done():
			sent.Add(-1)
		}
	})
	defer r.link.Hook(nil)
	var secrets []string
	var uses []corev1.EnvFromSource
	for i := range count {
		name := corev1.LocalObjectReference{Name: fmt.Sprint("secret-", i)}
		secrets = append(secrets, "{apiVersion: v1, kind: Secret, metadata: {name: "+name.Name+"}, stringData: {key: value}}")
		uses = append(uses, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: name}})
	}
	r.apply(strings.Join(secrets, "\n---\n"))
	r.create("pod", "true", unschedulable, func(pod *corev1.Pod) { pod.Spec.Containers[0].EnvFrom = uses })
	sandbox.Eventually(r, func() error {
		return wantThat(storedAtUngate.Load() > 0, "the gate stays, with %d Secrets on their way", sent.Load())
	})
	r.equal("the Secrets on the remote when the gate is lifted", storedAtUngate.Load()-1, count)
}

// checkAccountIsCurrent changes the account that farnode has read for the last job.
func (r *rig) checkAccountIsCurrent() {
	pullSecretsOf := func(job string) string {
		r.createJob(job)
		r.playJob(job, "Running")
		return r.remote.Kubectl(r, "get", "tfjob", "-n", r.remoteNamespace, job, "-o", "jsonpath={..imagePullSecrets[*].name}")
	}
	r.equal("the pull secrets of the first job", pullSecretsOf("first"), "")
	r.apply(`{apiVersion: v1, kind: Secret, metadata: {name: registry}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "{}"}}`)
	r.kubectl("patch", "serviceaccount", "default", "-p", `{"imagePullSecrets": [{"name": "registry"}]}`)
	if got := pullSecretsOf("second"); !strings.HasPrefix(got, "registry") {
		r.Errorf("the second job has the pull secrets %q, and not its account's", got)
	}
	r.kubectl("patch", "serviceaccount", "default", "-p", `{"imagePullSecrets": null}`)
	r.equal("the pull secrets of the third job", pullSecretsOf("third"), "")
	r.equal("copies made of the second job", r.creations("second"), 1)
}

// checkResultAheadOfRecord kills farnode when the host has a job's end, and a record with only the attempt.
func (r *rig) checkResultAheadOfRecord(hostLink *sandbox.Link) {
	hostLink.Hook(func(e *sandbox.Exchange) {
		if e.Verb == "patch" && e.Object.Name == "quick" && strings.Contains(string(e.Body), `\"copy\"`) {
			e.Answer(http.StatusServiceUnavailable)
		}
	})
	r.createJob("quick")
	r.playJob("quick", "Succeeded")
	r.awaitJob("quick", "Succeeded")
	r.farnode.Kill()
	copied, err := r.remoteJob("quick")
	r.must(err)
	r.equal("the finalizers of a copy that is not on record", copied.GetFinalizers(), "[farnode.dev/result]")

	hostLink.Hook(nil)
	r.farnode.Restart()
	sandbox.Eventually(r, func() error {
		now, err := r.remoteJob("quick")
		if err != nil {
			return err
		}
		return wantThat(len(now.GetFinalizers()) == 0, "the copy has %v", now.GetFinalizers())
	})
	record := r.kubectl("get", "tfjob/quick", "-o", `jsonpath={.metadata.annotations.farnode\.dev/record}`)
	if !strings.Contains(record, string(copied.GetUID())) {
		r.Errorf("the copy has been let go, and the record is %s", record)
	}
	r.equal("copies made", r.creations("quick"), 1)
}
