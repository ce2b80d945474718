package bridge

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/cluster/guard"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestOnlyWhatNoWaitCuresEndsTheProcess(t *testing.T) {
	for name, c := range map[string]struct {
		err   error
		fatal bool
	}{
		"a bad token":        {apierrors.NewUnauthorized("expired"), true},
		"a missing right":    {apierrors.NewForbidden(corev1.Resource("nodes"), "east", errors.New("no")), true},
		"a real node's name": {guard.CheckVirtual(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}), true},
		"a busy host":        {apierrors.NewServiceUnavailable("later"), false},
		"a timeout":          {context.DeadlineExceeded, false},
	} {
		if got := isFatal(c.err); got != c.fatal {
			t.Errorf("%s: fatal is %t", name, got)
		}
	}
}

func TestAPodWithNoLogsSaysWhy(t *testing.T) {
	recorded := marks.Record{UID: "u", Node: "east", Copy: marks.Copy{UID: "c"}}.String()
	for want, pod := range map[string]corev1.Pod{
		"it is being forwarded":  {},
		"start: the quota":       {Status: corev1.PodStatus{Message: "the quota is full"}},
		`remote "east" has no`:   {ObjectMeta: metav1.ObjectMeta{UID: "u", Annotations: map[string]string{marks.RecordAnnotation: recorded}}},
		"so none of its logs":    {Status: corev1.PodStatus{Phase: corev1.PodFailed}},
		`has no pod for "child"`: {ObjectMeta: metav1.ObjectMeta{Name: "child"}, Spec: corev1.PodSpec{SchedulerName: marks.ShadowScheduler}},
	} {
		if err := noRemotePod(&pod, "east"); !apierrors.IsBadRequest(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}
