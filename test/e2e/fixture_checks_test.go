package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/test/sandbox"
)

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.Errorf("%s: got %q, want %q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if at := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); at >= 0 {
		return pod.Status.Conditions[at]
	}
	return corev1.PodCondition{}
}

func isPodReady(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// awaitCopies waits until a selector finds that many pods on the remote.
func (r *rig) awaitCopies(selector string, count int) (pods []corev1.Pod) {
	r.Helper()
	sandbox.Eventually(r, func() error {
		list, err := r.remote.Client.CoreV1().Pods(r.remoteNamespace).List(r.Context(), metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		pods = list.Items
		if len(pods) != count {
			return fmt.Errorf("%s finds %d pods on the remote, want %d", selector, len(pods), count)
		}
		return nil
	})
	return pods
}

func wantThat(holds bool, otherwise string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(otherwise, args...)
}

// fetch makes a GET, with a bearer token if there is one.
func (r *rig) fetch(client *http.Client, url, token string) (code int, body string) {
	r.Helper()
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, url, nil)
	r.must(err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	r.must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	r.must(err)
	return response.StatusCode, string(data)
}

func (r *rig) awaitLost(name string) {
	r.Helper()
	pod := r.awaitPod(name, func(p *corev1.Pod) bool {
		return p.Status.Phase != corev1.PodRunning && p.Status.Phase != corev1.PodPending
	})
	r.equal("the end of "+name, []any{pod.Status.Phase, pod.Status.Reason, podCondition(pod, corev1.DisruptionTarget).Status},
		"[Failed NodeShutdown True]")
}

// creations counts the pods of a name that farnode has created on the remote.
func (r *rig) creations(name string) int {
	r.Helper()
	return len(r.remote.Audit(r, func(e sandbox.AuditEvent) bool {
		created := e.Verb == "create" && e.IsWrite() && e.Object.Subresource == "" && e.Code == 201
		named := isWorkload(e.Object) && strings.HasPrefix(e.Object.Name, name)
		return e.User == r.remoteUser.Name && created && named
	}))
}
