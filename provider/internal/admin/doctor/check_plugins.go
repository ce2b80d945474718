package doctor

import (
	"context"

	"github.com/farnode/farnode/provider/internal/plugins/catalog"
)

func checkPlugins(_ context.Context, d *Doctor) []Finding { return judgeReplacements(d.Replacements) }

// judgeReplacements only informs: the user's own plugin is meant to win, but it learns nothing from an upgrade.
func judgeReplacements(replacements []catalog.Replacement) (findings []Finding) {
	for _, r := range replacements {
		findings = append(findings, ok("%s; without it, farnode would use that one, which each release keeps up to date", r))
	}
	return findings
}
