package install

import (
	"context"
	"testing"

	"github.com/google/cel-go/cel"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"

	"github.com/farnode/farnode/provider/internal/marks"
)

// The sandbox's controllers have no service accounts, so no end-to-end test would see the policy hold up a namespace.
func TestTheShadowsPolicyHoldsUpNeitherANamespaceNorADowngradedFarnode(t *testing.T) {
	j := fenceJudge{T: t}
	env, err := environment.MustBaseEnvSet(version.MajorMinor(1, 29)).NewExpressionsEnv().Extend(cel.Variable("namespaceObject", cel.DynType),
		cel.Variable("oldObject", cel.DynType), cel.Variable("request", cel.DynType), cel.Variable("authorizer", library.AuthorizerType))
	j.must(err)
	checked, issues := env.Compile(shadowsPolicy().Validations[0].Expression)
	j.must(issues.Err())
	program, err := env.Program(checked)
	j.must(err)

	shadow := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "worker"}, Spec: corev1.PodSpec{NodeName: "east", SchedulerName: marks.ShadowScheduler}}
	for name, c := range map[string]struct {
		right     string
		namespace map[string]string
		isAllowed bool
	}{
		"a janitor":                {},
		"one that may exec":        {right: "create pods/exec worker", isAllowed: true},
		"the namespace controller": {namespace: map[string]string{"deletionTimestamp": "2026-01-01T00:00:00Z"}, isAllowed: true},
		"the node's farnode":       {right: "patch nodes/status east", isAllowed: true},
		"another node's":           {right: "patch nodes/status west"},
	} {
		rbac := func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
			if a.GetVerb()+" "+a.GetResource()+"/"+a.GetSubresource()+" "+a.GetName() == c.right {
				return authorizer.DecisionAllow, "", nil
			}
			return authorizer.DecisionNoOpinion, "", nil
		}
		value, _, err := program.Eval(map[string]any{
			"request": map[string]string{"namespace": "team"}, "oldObject": j.fields(shadow), "namespaceObject": map[string]any{"metadata": c.namespace},
			"authorizer": library.NewAuthorizerVal(&user.DefaultInfo{}, authorizer.AuthorizerFunc(rbac)),
		})
		if err != nil || value.Value() != c.isAllowed {
			t.Errorf("%s: got %v, %v", name, value, err)
		}
	}
}
