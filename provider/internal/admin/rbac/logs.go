package rbac

import (
	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
)

// LogPositions returns the rule that only logs.export uses. It can limit create to a name, because farnode writes by server-side apply.
func LogPositions(node string) Rule {
	return rule("", "configmaps", "get create patch", "Remember how far each log has been exported").named(marks.LogPositions(node)).optional()
}

// exportSecretRules are for the Secret that a key names. host.namespaces may keep the general rule for Secrets from farnode's own namespace.
func exportSecretRules(key Key, c *config.Config, own, why string) RuleSet {
	read := rule("", "secrets", "get", why).named(key.Field(c).String()).in(own).optional()
	return RuleSet{Rules: []Rule{read}, When: Condition{Set: []Key{key}}}
}
