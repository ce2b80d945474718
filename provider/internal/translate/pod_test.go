package translate

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/marks"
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

func TestTheKeysOfAllUsesTravelTogether(t *testing.T) {
	host := podWith(t, `{imagePullSecrets: [{name: pull}], volumes: [{name: v, secret: {secretName: s, items: [{key: b}], optional: true}}],
  containers: [{name: c, env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: a}}}, {name: B, valueFrom: {configMapKeyRef: {name: s, key: a}}}],
  envFrom: [{configMapRef: {name: s}}]}]}`)
	checkSame(t, "needs", must(eastRules().Pod(host)).Needs, []Need{
		{Reference: marks.Reference{Kind: marks.Secret, Name: "pull"}},
		{marks.Reference{Kind: marks.Secret, Name: "s", Keys: []string{"a", "b"}}, true, []string{"a"}},
		{marks.Reference{Kind: marks.ConfigMap, Name: "s"}, true, []string{"a"}},
	})
}

func TestRaisingTheTolerationIsNoChangeForTheCopy(t *testing.T) {
	r := eastRules()
	host := podWith(t, `{tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]}`)
	copied := must(r.Pod(host)).Object
	host.Spec.Tolerations, _ = r.OutlastingFarnode(host)
	checkSame(t, "seconds", *host.Spec.Tolerations[0].TolerationSeconds, 3600)
	checkSame(t, "current", r.PodIsCurrent(host, copied), true)

	*host.Spec.Tolerations[0].TolerationSeconds = 30
	if raised, _ := r.OutlastingFarnode(host); raised != nil {
		t.Error("a pod's own choice was overruled")
	}
}

func TestALongPodIsRememberedCompressed(t *testing.T) {
	r, host := eastRules(), podWith(t, `{containers: [{name: c, image: `+strings.Repeat("a", 2*maxPlainSent)+`}]}`)
	copied := must(r.Pod(host)).Object
	checkSame(t, "packed and current", []bool{strings.HasPrefix(copied.Annotations[marks.SentAnnotation], gzipPrefix), r.PodIsCurrent(host, copied)}, []bool{true, true})
}

func TestWhetherADeletionCutAPodShort(t *testing.T) {
	const deleted = `metadata: {generation: 3, deletionTimestamp: "2026-01-01T00:00:40Z", deletionGracePeriodSeconds: 30}`
	finished := func(at string) string {
		return `{` + deleted + `, status: {phase: Succeeded, containerStatuses: [{state: {terminated: {finishedAt: "2026-01-01T00:00:` + at + `Z"}}}]}}`
	}
	for text, want := range map[string]bool{
		`{status: {phase: Running}}`:                                           false,
		`{` + deleted + `, status: {phase: Running, observedGeneration: 2}}`:   true,
		`{` + deleted + `, status: {phase: Succeeded, observedGeneration: 3}}`: true,
		`{` + deleted + `, status: {phase: Succeeded, observedGeneration: 2}}`: false,
		finished("09"): false,
		finished("10"): true,
	} {
		checkSame(t, text, Interrupted(fromYAML[corev1.Pod](t, text)), want)
	}
}
