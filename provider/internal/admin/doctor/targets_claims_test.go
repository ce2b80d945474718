package doctor

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
)

func TestAMappedClaimIsAbsentOnlyIfItCanBeNothingElse(t *testing.T) {
	// The remote has no claim, and lets nothing else be read.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "persistentvolumeclaims") {
			w.WriteHeader(http.StatusNotFound)
		} else {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	t.Cleanup(server.Close)
	remote, err := cluster.RemoteAt("east", config.Remote{QPS: 100}, &rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	served := []*metav1.APIResourceList{
		{GroupVersion: "v1", APIResources: []metav1.APIResource{{Name: "persistentvolumeclaims", Kind: claimKind.Kind, Namespaced: true}}},
		{GroupVersion: "example.com/v1", APIResources: []metav1.APIResource{{Name: "seeds", Kind: "Seed", Namespaced: true}}},
		{GroupVersion: snapshotKind.Group + "/v1", APIResources: []metav1.APIResource{{Name: "volumesnapshots", Kind: snapshotKind.Kind, Namespaced: true}}},
	}
	named := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "data"}}
	seeded := corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}}
	seeded.Spec.DataSourceRef = &corev1.TypedObjectReference{APIGroup: new("example.com"), Kind: "Seed", Name: "data"}
	mounts := corev1.Pod{ObjectMeta: named.ObjectMeta, Spec: corev1.PodSpec{Volumes: []corev1.Volume{
		{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}},
	}}}
	for name, c := range map[string]struct {
		hostName        string
		claim           corev1.PersistentVolumeClaim
		pod             corev1.Pod
		hasNoSnapshots  bool
		wantSurelyLacks bool
	}{
		"it may be a snapshot":        {hostName: "data"},
		"the remote has no snapshots": {hostName: "data", hasNoSnapshots: true, wantSurelyLacks: true},
		"the host has the claim":      {hostName: "da*", claim: named, wantSurelyLacks: true},
		"the host has another claim":  {hostName: "other", claim: named},
		"a pod mounts it":             {hostName: "data", pod: mounts, wantSurelyLacks: true},
		"it is a populator's":         {hostName: "data", claim: seeded, hasNoSnapshots: true},
		"an overlay mounts it":        {wantSurelyLacks: true},
	} {
		l := lookup{
			Doctor:     &Doctor{view: hostView{bound: func() ([]*corev1.Pod, error) { return []*corev1.Pod{&c.pod}, nil }}},
			readers:    []*cluster.Remote{remote},
			hostClaims: func() []*corev1.PersistentVolumeClaim { return []*corev1.PersistentVolumeClaim{&c.claim} },
			resources: func() ([]*metav1.APIResourceList, error) {
				if c.hasNoSnapshots {
					return served[:2], nil
				}
				return served, nil
			},
		}
		err := l.find(t.Context(), target{kind: claimKind, name: "far", hostName: c.hostName, usedBy: config.Patterns{"team"}}, "jobs")
		if err == nil || errors.Is(err, errAbsent) != c.wantSurelyLacks {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
