package translate

import (
	"strings"
	"testing"
)

func TestAPodReadsALabelThatStaysOnTheHost(t *testing.T) {
	host := podWith(t, `{containers: [{name: main,
  env: [{name: RANK, valueFrom: {fieldRef: {fieldPath: "metadata.labels['kueue.x-k8s.io/index']"}}}]}]}`)
	host.Labels = map[string]string{"kueue.x-k8s.io/index": "3"}
	copied := must(eastRules().Pod(host)).Object
	key := strings.TrimPrefix(strings.TrimSuffix(copied.Spec.Containers[0].Env[0].ValueFrom.FieldRef.FieldPath, "']"), "metadata.annotations['")
	checkSame(t, "the value", copied.Annotations[key], "3")
	checkSame(t, "the label on the copy", copied.Labels["kueue.x-k8s.io/index"], "")
}
