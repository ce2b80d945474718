package translate

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestInjectedIdentityGoesAndTheUsersOwnSettingsStay(t *testing.T) {
	const token = "projected: {sources: [{serviceAccountToken: {path: token}}]}"
	host := podWith(t, `{volumes: [{name: aws-iam-token, `+token+`}, {name: vault, `+token+`}], containers: [
  {name: injected, volumeMounts: [{name: aws-iam-token}, {name: vault}], env: [{name: A}, {name: AWS_STS_REGIONAL_ENDPOINTS},
    {name: AWS_DEFAULT_REGION, value: r}, {name: AWS_REGION, value: r}, {name: AWS_ROLE_ARN}, {name: AWS_WEB_IDENTITY_TOKEN_FILE}]},
  {name: own-region, env: [{name: AWS_REGION, value: mine}, {name: AZURE_CLIENT_ID}, {name: AWS_ROLE_ARN}]}]}`)
	got := must(eastRules().Pod(host)).Object.Spec
	want := podWith(t, `{volumes: [{name: vault, `+token+`}], containers: [{name: injected, volumeMounts: [{name: vault}], env: [{name: A}]},
  {name: own-region, env: [{name: AWS_REGION, value: mine}, {name: AZURE_CLIENT_ID}]}]}`).Spec
	checkSame(t, "volumes", got.Volumes, want.Volumes)
	checkSame(t, "containers", got.Containers, want.Containers)
}

func TestAPodsOwnTokenVolumeStays(t *testing.T) {
	host := podWith(t, `{automountServiceAccountToken: false, containers: [{name: main}],
  volumes: [{name: kube-api-access-own, projected: {sources: [{serviceAccountToken: {path: token}}]}}]}`)
	checkSame(t, "volumes", must(eastRules().Pod(host)).Object.Spec.Volumes, host.Spec.Volumes)
}

func TestACopyDeclinesATokenIfTheHostsAccountDid(t *testing.T) {
	const token = "{volumes: [{name: kube-api-access-x, projected: {sources: [{serviceAccountToken: {path: token}}]}}]}"
	for name, c := range map[string]struct {
		spec    string
		created metav1.Time
		want    *bool
	}{
		"admitted without a token": {"{}", metav1.Now(), new(false)},
		"admitted with one":        {token, metav1.Now(), nil},
		"not admitted yet":         {"{}", metav1.Time{}, nil},
	} {
		host := podWith(t, c.spec)
		host.CreationTimestamp = c.created
		checkSame(t, name, must(eastRules().Pod(host)).Object.Spec.AutomountServiceAccountToken, c.want)
	}
}
