package doctor

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func checkOpenShift(ctx context.Context, d *Doctor) []Finding {
	return judgeOpenShift(d.Host.Core.CoreV1().RESTClient().Get().AbsPath("/apis/security.openshift.io").Do(ctx).Error())
}

// judgeOpenShift takes the host's answer to a request for the API group of security context constraints.
func judgeOpenShift(err error) []Finding {
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return cannotLook(err)
	}
	return []Finding{ok("the host is OpenShift; copies leave out the user, group and SELinux level that it gives each namespace")}
}
