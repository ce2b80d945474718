package doctor

import (
	"cmp"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/translate"
)

const fieldsCheck = "fields"

// judgeFields does for the installed CRDs, which checkCRDs has read, what farnode plugin check does for a file.
// It has a finding for each kind with unknown fields, one for the others, and one for the CRDs that could not be read.
func judgeFields(c *config.Config, states []kindState) (findings []Finding) {
	var known, unreadOnHost, unreadOnRemote []string
	for _, s := range states {
		d := cmp.Or(s.kind.Among(s.onHost), s.kind.Among(s.onRemote))
		if d == nil {
			continue
		}
		if len(s.onHost) > 0 && s.hostCRD == nil {
			unreadOnHost = append(unreadOnHost, d.Plugin)
		}
		if len(s.onRemote) > 0 && s.remoteCRD == nil {
			unreadOnRemote = append(unreadOnRemote, d.Plugin)
		}
		if text := describeUnknownFields(c, d, s); text != "" {
			findings = append(findings, warn(text, "upgrade farnode, or give it a kind definition that covers them, as farnode plugin check shows; "+
				"list under allow.unknownFields those that may pass as they are").named(fieldsCheck+" "+d.Plugin))
		} else if s.hostCRD != nil || s.remoteCRD != nil {
			known = append(known, d.Plugin)
		}
	}
	add := func(plugins []string, finding func(string, ...any) Finding, format string) {
		if len(plugins) > 0 {
			findings = append(findings, finding(format, strings.Join(plugins, ", ")).named(fieldsCheck))
		}
	}
	add(known, ok, "the CRDs describe no reference that the definitions of %s do not know")
	add(unreadOnHost, skip, "the host's CRDs for %s could not be read; run doctor as a user who may get them")
	add(unreadOnRemote, skip, "the remote's CRDs for %s could not be read; give a --remote-context that may get them")
	return findings
}

// describeUnknownFields returns "" if there are none.
func describeUnknownFields(c *config.Config, d *kinds.Definition, s kindState) string {
	var refused, passing, onlyOnRemote []string
	onHost := unknownFields(c, d, s.hostCRD)
	for _, field := range onHost {
		if translate.RefusesUnknownField(c, d, field) {
			refused = append(refused, field.Where)
		} else {
			passing = append(passing, field.Where)
		}
	}
	for _, field := range unknownFields(c, d, s.remoteCRD) {
		if !slices.Contains(onHost, field) {
			onlyOnRemote = append(onlyOnRemote, field.Where)
		}
	}
	var parts []string
	add := func(text string, fields []string) {
		if len(fields) > 0 {
			parts = append(parts, text+strings.Join(fields, ", "))
		}
	}
	add("a job is refused if it sets ", refused)
	add("these pass as they are: ", passing)
	add("the remote's CRD has ", onlyOnRemote)
	if len(parts) == 0 {
		return ""
	}
	return "the definition of " + d.Resource.Kind + " does not know all that may need translating; " + strings.Join(parts, "; ")
}

// unknownFields leaves out what the config lists, and the parts that a CRD leaves open, which only a job can show.
func unknownFields(c *config.Config, d *kinds.Definition, crd *kinds.CRD) []kinds.Suspect {
	if crd == nil {
		return nil
	}
	return slices.DeleteFunc(d.SuspectsIn(crd), func(s kinds.Suspect) bool {
		return s.Concern == kinds.Undescribed || c.Allow.UnknownFields.Match(translate.UnknownFieldName(d, s))
	})
}
