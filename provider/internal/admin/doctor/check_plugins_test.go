package doctor

import (
	"testing"

	"github.com/farnode/farnode/provider/internal/plugins/catalog"
)

func TestAReplacedPluginAndThePoliciesOfOneThatIsOffAreNamed(t *testing.T) {
	if got := append(judgeReplacements(nil), judgeLeftoverPolicies(nil)...); got != nil {
		t.Errorf("got %v, want nothing", got)
	}
	expect(t, `ok: your plugin "mine" takes the place of the built-in "ray"`, judgeReplacements([]catalog.Replacement{{BuiltIn: "ray", By: "mine"}})...)
	expect(t, "warn: *kubectl delete *policies a b", judgeLeftoverPolicies([]string{"a", "b"})...)
}
