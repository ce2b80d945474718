package doctor

import (
	"context"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

func checkOpenShift(ctx context.Context, d *Doctor) []Finding {
	return judgeOpenShift(install.IsOpenShift(ctx, d.Host))
}

func judgeOpenShift(isOpenShift bool, err error) []Finding {
	switch {
	case err != nil:
		return cannotLook(err)
	case !isOpenShift:
		return nil
	}
	return []Finding{ok("the host is OpenShift; copies leave out the user, group and SELinux level that it gives each namespace")}
}
