package doctor

import (
	"testing"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

func TestAVersionOutsideTheSupportedRangeIsAWarning(t *testing.T) {
	v := utilversion.MustParseGeneric
	expect(t, "ok: the host has Kubernetes v1.30.3", judgeVersion("the host", v("1.30.3"), nil))
	expect(t, "warn: the remote has*v1.29.0*older*fix: upgrade the remote", judgeVersion("the remote", v("1.29.0"), nil))
	expect(t, "warn: the host has*v1.35.1*newer", judgeVersion("the host", v("1.35.1"), nil))
	expect(t, "warn: not checked", judgeVersion("the remote", nil, errForbidden))
}
