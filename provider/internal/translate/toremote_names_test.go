package translate

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/marks"
)

func TestTheKeysOfAllUsesTravelTogether(t *testing.T) {
	host := podWith(t, `{imagePullSecrets: [{name: pull}], volumes: [{name: v, secret: {secretName: s, items: [{key: b}], optional: true}}],
  containers: [{name: c, volumeMounts: [{name: v}], env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: a}}},
    {name: B, valueFrom: {configMapKeyRef: {name: s, key: a}}}],
  envFrom: [{configMapRef: {name: s}}]}]}`)
	checkSame(t, "needs", must(eastRules().Pod(host)).Needs, []Need{
		{Reference: marks.Reference{Kind: marks.Secret, Name: "pull", Keys: PullKeys}},
		{marks.Reference{Kind: marks.Secret, Name: "s", Keys: []string{"a", "b"}}, true, []string{"a"}},
		{marks.Reference{Kind: marks.ConfigMap, Name: "s"}, true, []string{"a"}},
	})
}

func TestAServiceAccountIsMappedButNeverToFarnodesOwn(t *testing.T) {
	r := eastRules()
	r.Account = types.NamespacedName{Namespace: "borrowed", Name: "farnode"}
	r.Config.Mappings.ServiceAccounts = config.Map{{Name: "train", Remote: new("gpu")}, {Name: "farnode"}}
	for account, want := range map[string]struct {
		remote, refusal string
		notes           int
	}{
		"train":   {remote: "gpu"},
		"default": {remote: "default"},
		"other":   {remote: "default", notes: 1},
		"farnode": {refusal: "farnode's own account"},
	} {
		copied, err := r.Pod(podWith(t, "{serviceAccountName: "+account+"}"))
		checkRefusal(t, account, err, want.refusal)
		if err == nil {
			checkSame(t, account, copied.Object.Spec.ServiceAccountName, want.remote)
			checkSame(t, "the notes on "+account, len(copied.Notes), want.notes)
		}
	}
}

func TestAMappedSecretIsNotCopiedAndCannotBeAnotherWorkloadsCopy(t *testing.T) {
	r := eastRules()
	r.Config.Mappings.Secrets = config.Map{{Name: "*"}}
	for name, refusal := range map[string]string{"shared": "", "s-fn0123456789abcdef": "for another workload"} {
		copied, err := r.Pod(podWith(t, "{containers: [{envFrom: [{secretRef: {name: "+name+"}}]}]}"))
		checkRefusal(t, name, err, refusal)
		checkSame(t, name, copied.Needs, nil)
	}
}
