package rbac

import (
	"slices"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/config"
)

func TestOnlyProvisioningHasRightsOnVolumes(t *testing.T) {
	isOnStorage := func(r Rule) bool {
		return strings.Contains(r.String(), "persistentvolume") || strings.Contains(r.String(), "storageclasses")
	}
	for _, on := range []bool{false, true} {
		c := &config.Config{Volumes: config.Volumes{Provision: on}}
		for side, rules := range map[string][]Rule{"host": Host(c, "own", nil), "remote": Remote(c, nil)} {
			if got := slices.ContainsFunc(rules, isOnStorage); got != on {
				t.Errorf("with volumes.provision %t, the %s has such a rule: %t", on, side, got)
			}
		}
	}
}
