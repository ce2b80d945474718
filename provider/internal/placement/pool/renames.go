package pool

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/config"
)

// RenamesOf returns those of a config, or nil if it has none.
func RenamesOf(rewrites config.Rewrites) Renames {
	if len(rewrites.Resources) == 0 {
		return nil
	}
	renames := Renames{}
	for _, rewrite := range rewrites.Resources {
		renames[corev1.ResourceName(rewrite.From)] = corev1.ResourceName(rewrite.To)
	}
	return renames
}
