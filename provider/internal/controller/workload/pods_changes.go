package workload

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/translate"
)

func (podKind) Send(_ context.Context, rules translate.Rules, to copyWriter[*corev1.Pod]) result {
	if rules.PodIsCurrent(to.Current()) {
		return done
	}
	var results []result
	for _, change := range rules.PodChanges() {
		patches, err := change(to.Current())
		switch {
		case err != nil:
			results = append(results, to.Once(err.Error(), func() result { return resultOf(err) }))
		case len(patches) > 0:
			results = append(results, to.Once(string(patches[0].Data), func() result { return to.Patch(patches...) }))
		}
	}
	for _, added := range translate.NewEphemeralContainers(to.Current()) {
		results = append(results, to.Once("ephemeral "+added.Name, func() result {
			host, copied := to.Current()
			change, err := rules.EphemeralContainer(host, copied, added)
			if err != nil {
				return resultOf(err)
			}
			trials, err := translate.EphemeralTrials(host, added)
			if err != nil {
				return resultOf(err)
			}
			if tried := to.TryFields(trials); !tried.isDone() {
				return tried
			}
			if prepared := to.AddReferences(change.Needs); !prepared.isDone() {
				return prepared
			}
			return to.Patch(change.Object)
		}))
	}
	return worst(results...)
}

func (podKind) AssumedSent(rules translate.Rules, host, copied *corev1.Pod) (string, error) {
	return rules.AssumedPodSent(host, copied)
}
