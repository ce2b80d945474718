package workload

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/farnode/farnode/provider/internal/translate"
)

type podWriter = copyWriter[*corev1.Pod]

func (podKind) Send(_ context.Context, rules translate.Rules, to podWriter) result {
	if rules.PodIsCurrent(to.Current()) {
		return done
	}
	results := []result{sendPodEdits(rules, to)}
	for _, added := range translate.NewEphemeralContainers(to.Current()) {
		part := translate.EphemeralPart(added.Name)
		results = append(results, to.Report(part, to.Try(part.String(), func() result { return sendEphemeral(rules, to, added) })))
	}
	return worst(results...)
}

// sendPodEdits sends all that has changed or, if some of that is held, each part by itself.
func sendPodEdits(rules translate.Rules, to podWriter) result {
	host, _ := to.Current()
	all := tryPod(rules, to, host)
	if !all.isHeld() {
		return all
	}
	parts := rules.UnsentParts(to.Current())
	if len(parts) == 0 {
		return to.Report(translate.Part{Field: "metadata"}, all)
	}
	var results []result
	for _, part := range parts {
		host, copied := to.Current()
		results = append(results, to.Report(part, tryPod(rules, to, rules.WithOnlyPart(host, copied, part))))
	}
	return worst(results...)
}

// tryPod brings the copy in line with one version of the host pod.
func tryPod(rules translate.Rules, to podWriter, wanted *corev1.Pod) result {
	var results []result
	state := rules.PodStateID(wanted)
	for i, change := range rules.PodChanges() {
		results = append(results, to.Try(fmt.Sprint(i, state), func() result {
			_, copied := to.Current()
			patches, err := change(wanted, copied)
			if err != nil {
				return resultOf(err)
			}
			return to.Patch(patches...)
		}))
	}
	return worst(results...)
}

func sendEphemeral(rules translate.Rules, to podWriter, added corev1.EphemeralContainer) result {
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
}

func (podKind) AssumedSent(rules translate.Rules, host, copied *corev1.Pod) (string, error) {
	return rules.AssumedPodSent(host, copied)
}
