package join

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/install"
)

func TestAVolumeThatCouldNotHoldTheLogsIsRefused(t *testing.T) {
	const writable = "spec: {accessModes: [ReadWriteOnce]}\n"
	for name, c := range map[string]struct {
		dir, flag, claim string
		standby          bool
		want             string
	}{
		"scratch space":          {standby: true, want: "<nil>"},
		"a directory on a claim": {dir: "/logs", flag: "pvc/a", claim: writable, want: "<nil>"},
		"join's own claim":       {flag: "2Gi", claim: writable + "metadata: {annotations: {farnode.dev/created-by-join: 'true'}}", want: "<nil>"},
		"a directory on nothing": {dir: "/logs", want: "logs.keep.dir is set, and farnode's pods would have no volume"},
		"too small":              {flag: "1Gi", want: "must be above logs.keep.total, which is 1Gi"},
		"negative":               {flag: "-2Gi", want: "must be above logs.keep.total"},
		"a standby":              {flag: "2Gi", standby: true, want: "only one machine can mount"},
		"somebody else's claim":  {flag: "2Gi", claim: writable, want: "join did not make it"},
		"read-only":              {flag: "pvc/a", claim: "spec: {accessModes: [ReadOnlyMany]}", want: "no file system"},
		"a raw device":           {flag: "pvc/a", claim: "spec: {accessModes: [ReadWriteOnce], volumeMode: Block}", want: "no file system"},
		"on its way out":         {flag: "pvc/a", claim: writable + "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}", want: "being deleted"},
	} {
		plan := install.Plan{Settings: install.Settings{Config: config.Default()}}
		plan.Config.Logs.Keep.Dir = c.dir
		var claim corev1.PersistentVolumeClaim
		var err error
		if plan.LogVolume, err = install.ParseLogVolume(c.flag); err != nil || yaml.UnmarshalStrict([]byte(c.claim), &claim) != nil {
			t.Fatalf("%s: the case cannot be read: %v", name, err)
		}
		if err = CheckLogVolume(plan, c.standby); err == nil && c.claim != "" {
			err = checkLogClaim(plan.LogVolume, &claim)
		}
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
