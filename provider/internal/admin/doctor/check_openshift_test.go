package doctor

import "testing"

func TestOpenShiftIsNamed(t *testing.T) {
	expect(t, "ok: the host is OpenShift", judgeOpenShift(true, nil)...)
	expect(t, "", judgeOpenShift(false, nil)...)
	expect(t, "skip: not checked", judgeOpenShift(false, errForbidden)...)
}
