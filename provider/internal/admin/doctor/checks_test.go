package doctor

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	byJoin = installer{node: "east"}
	today  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

	errForbidden    = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("denied"))
	errUnauthorized = apierrors.NewUnauthorized("unknown token")
	errNoRoute      = errors.New("no route")
)

// expect matches findings, each as a line "RESULT: DETAIL; fix: FIX", against the start of a text in which * is anything.
// An empty text stands for no finding.
func expect(t *testing.T, want string, findings ...Finding) {
	t.Helper()
	var got string
	for _, f := range findings {
		got += fmt.Sprintf("%s: %s; fix: %s\n", f.Result, f.Detail, f.Fix)
	}
	pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(want), `\*`, ".*"))
	if !pattern.MatchString(got) || (got == "") != (want == "") {
		t.Errorf("got %q, want %q", got, want)
	}
}

// nodeWith returns a node with these conditions, which is Ready unless they say otherwise.
func nodeWith(conditions ...corev1.NodeCondition) *corev1.Node {
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue}
	return &corev1.Node{Status: corev1.NodeStatus{Conditions: append(conditions, ready)}}
}

var unserved = corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}
