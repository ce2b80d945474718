package sandbox

import (
	"context"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

var notInNames = regexp.MustCompile(`[^a-z0-9]+`)

// UniqueName returns a new DNS label of at most 26 characters that recalls the test.
func UniqueName(t T) string {
	name := "t" + notInNames.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "")
	return name[:min(len(name), 20)] + "-" + rand.String(5)
}

// Namespace creates one namespace of a unique name on each of the clusters, ready for pods.
func Namespace(t T, clusters ...*Cluster) string {
	t.Helper()
	name := UniqueName(t)
	for _, c := range clusters {
		c.CreateNamespace(t, name)
	}
	return name
}

// CreateNamespace creates a namespace that is ready for pods, and deletes it when the test ends.
func (c *Cluster) CreateNamespace(t T, name string) {
	t.Helper()
	namespaces := c.Client.CoreV1().Namespaces()
	_, err := namespaces.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	check(t, err)
	t.Cleanup(func() {
		ctx, cancel := cleanupContext()
		defer cancel()
		// At once, so that the test's pods stop taking time from the tests that follow.
		_ = c.Client.CoreV1().Pods(name).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{})
		_ = namespaces.Delete(ctx, name, metav1.DeleteOptions{})
	})
	Eventually(t, func() error { return c.takesPods(t.Context(), name) })
}

// cleanupContext replaces the test's context, which has ended by the time that clean-up runs.
func cleanupContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), 15*time.Second)
}
