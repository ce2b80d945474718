package references

import (
	"encoding/base64"
	"fmt"
	"testing"
)

func TestATokenIsFoundWhereverItIsPasted(t *testing.T) {
	token := func(payload string) string {
		encode := base64.RawURLEncoding.EncodeToString
		return encode([]byte(`{"alg":"RS256"}`)) + "." + encode([]byte(payload)) + ".signature"
	}
	bound := token(`{"kubernetes.io": {"namespace": "team", "serviceaccount": {"name": "ci", "uid": "u"}}}`)
	const prefix = "kubernetes.io/serviceaccount/"
	lasting := token(fmt.Sprintf(`{"%[1]snamespace": "team", "%[1]sservice-account.name": "ci", "%[1]sservice-account.uid": "u"}`, prefix))
	for name, c := range map[string]struct {
		value string
		found bool
	}{
		"alone":                 {bound, true},
		"one of a Secret":       {lasting, true},
		"in a kubeconfig":       {"users:\n- user:\n    token: " + bound + "\n", true},
		"in a pull secret":      {`{"registry": {"auth": "` + base64.StdEncoding.EncodeToString([]byte("ci:"+bound)) + `"}}`, true},
		"somebody else's":       {token(`{"sub": "ada"}`), false},
		"a name that is a path": {token(`{"kubernetes.io": {"namespace": "team", "serviceaccount": {"name": "../a"}}}`), false},
	} {
		for _, source := range []*content{{text: map[string]string{"k": c.value}}, {binary: map[string][]byte{"k": []byte(c.value)}}} {
			accounts := source.tokenAccounts().UnsortedList()
			isThatOne := len(accounts) == 1 && accounts[0].String() == "team/ci" && accounts[0].UID == "u"
			if isThatOne != c.found || (len(accounts) > 0) != c.found {
				t.Errorf("%s: found %v", name, accounts)
			}
		}
	}
}
