package doctor

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOpenShiftIsNamed(t *testing.T) {
	expect(t, "ok: the host is OpenShift", judgeOpenShift(nil)...)
	expect(t, "", judgeOpenShift(apierrors.NewNotFound(schema.GroupResource{}, ""))...)
	expect(t, "skip: not checked", judgeOpenShift(errForbidden)...)
}
