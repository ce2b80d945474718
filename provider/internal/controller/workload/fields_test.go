package workload

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/cluster"
	"github.com/farnode/farnode/provider/internal/controller/queue"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestATrialIsDeniedOnlyIfWaitingCannotHelp(t *testing.T) {
	forbidden := func(why string) error {
		return apierrors.NewForbidden(corev1.Resource("pods"), "trial", errors.New(why))
	}
	var (
		policy    = apierrors.NewBadRequest(`admission webhook "policy" denied the request`)
		noAccount = forbidden("error looking up service account ml/later")
		full      = forbidden("exceeded quota: q, requested: pods=1, used: pods=2, limited: pods=2")
		tooSmall  = forbidden("exceeded quota: q, requested: cpu=3, used: cpu=0, limited: cpu=2")
		outage    = apierrors.NewInternalError(errors.New("failed calling webhook"))
	)
	for name, c := range map[string]struct {
		answers []error
		want    error
		denied  bool
	}{
		"a policy":                  {[]error{policy, policy}, policy, true},
		"an account to come":        {[]error{noAccount, noAccount, policy, policy}, policy, true},
		"a full quota":              {[]error{policy, full}, full, false},
		"a quota that is too small": {[]error{tooSmall, policy}, tooSmall, false},
		"a webhook that is down":    {[]error{noAccount, policy, outage}, outage, false},
		"no default account yet":    {[]error{noAccount, noAccount}, noAccount, false},
	} {
		if got := decidingError(c.answers); !errors.Is(got, c.want) || fault.IsDenial(got) != c.denied {
			t.Errorf("%s: got %v, which is a denial: %t", name, got, fault.IsDenial(got))
		}
	}
}

func TestACopyThatChangedSinceItWasJudgedIsLeftAlone(t *testing.T) {
	const judged = "the-version-that-was-judged"
	var writes atomic.Int32
	// This remote has a later version of the copy, so it takes any write that does not insist on the old one.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if body, _ := io.ReadAll(request.Body); bytes.Contains(body, []byte(judged)) {
			w.WriteHeader(http.StatusConflict)
			return
		}
		writes.Add(1)
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer server.Close()
	remote, err := cluster.RemoteAt("east", config.Default().Remote, &rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	c := &controller[*corev1.Pod]{
		Options: Options{Remote: remote}, remoteAPI: remote.Pods(), memory: newMemory(),
		queue: queue.New(func(types.NamespacedName) queue.Flow { return queue.Flow{} }),
	}
	r := &reconcile[*corev1.Pod]{controller: c, ctx: t.Context(), host: &corev1.Pod{}, madeCopy: true}
	copied := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: "job", ResourceVersion: judged, Finalizers: []string{marks.Finalizer}}}
	if got := r.discardFor(copied, []string{"spec.hostUsers"}); got.reason != fault.CopyChanged || got.err != nil || writes.Load() != 0 {
		t.Errorf("got %+v, after %d writes without the precondition", got, writes.Load())
	}
}
