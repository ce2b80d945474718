package check

import "slices"

// attempt is a create on the remote, whatever came of it: the log can miss the reply to one that succeeded.
type attempt struct{ host, resource, name string }

func foreignTouched(all []*history, writes []Write) (findings []Finding) {
	attempts := map[attempt]bool{}
	for _, w := range writes {
		if w.Cluster == Remote && w.By.Party == Farnode && w.creates() {
			attempts[attempt{w.By.Host, w.Resource, w.Name}] = true
		}
	}
	for _, h := range all {
		o := h.first()
		role := o.Labels[RoleLabel]
		at := slices.IndexFunc(h.writes, func(w Write) bool {
			switch {
			case w.By.Party != Farnode, h.cluster == Remote && wasAskedFor(w, h, writes):
				return false
			case h.cluster != Remote:
				return role == Foreign
			case o.ID() != "":
				return o.Host() != w.By.Host
			default:
				return role != "" || !attempts[attempt{w.By.Host, w.Resource, w.Name}]
			}
		})
		changedOrGone := h.final == nil || h.final.ResourceVersion != o.ResourceVersion
		if at >= 0 {
			findings = append(findings, Finding{ForeignTouched, o, h.writes[at].String()})
		} else if role == Foreign && changedOrGone {
			findings = append(findings, Finding{ForeignTouched, o, "it has changed or gone"})
		}
	}
	return findings
}
