package doctor

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestDoctorSaysWhyJobsEscapeTheHostsQuotas(t *testing.T) {
	for want, c := range map[string]struct {
		found  hostQuotas
		result Result
	}{
		"bind custom resources too": {hostQuotas{}, OK},
		"may not read":              {hostQuotas{lacksRules: true}, Warn},
		"an older release":          {hostQuotas{isFenced: true}, Warn},
	} {
		c.found.namespaces = []string{"vision"}
		var by installer
		got := judgeHostQuotas(c.found, by)[0]
		if got.Result != c.result || !strings.Contains(got.Detail, want) || !strings.Contains(got.Detail, "vision") {
			t.Errorf("got %+v, want %s with %q", got, c.result, want)
		}
	}
}

func TestOnlyAQuotaOnPodsConcernsJobs(t *testing.T) {
	quota := func(namespace string, key corev1.ResourceName) *corev1.ResourceQuota {
		return &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{key: {}}},
		}
	}
	got := boundNamespaces([]*corev1.ResourceQuota{quota("a", "requests.storage"), quota("b", "limits.cpu"), quota("c", "secrets")})
	if !slices.Equal(got, []string{"b"}) {
		t.Errorf("got %v", got)
	}
}
