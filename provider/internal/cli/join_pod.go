package cli

import (
	"fmt"
	"maps"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

// podFlags are join's flags that shape farnode's pods.
type podFlags struct {
	file             string
	requests, limits []string
}

func (f *podFlags) add(set *pflag.FlagSet) {
	set.StringSliceVar(&f.requests, "requests", nil, "`resources` that each pod requests, as in cpu=500m,memory=1Gi; NAME= takes one out")
	set.StringSliceVar(&f.limits, "limits", nil, "the same for the `resources` that it is limited to")
	set.StringVar(&f.file, "pod-values", "",
		"`file` with the chart's values for the pods, such as extraVolumes, extraVolumeMounts, extraContainers and tolerations")
}

func (f *podFlags) read() (values install.PodValues, err error) {
	if f.file == "" {
		return values, nil
	}
	if values, err = install.ReadPodValues(f.file); err != nil {
		return values, fmt.Errorf("--pod-values: %w", err)
	}
	return values, nil
}

// overrideResources changes only the resources that the flags name.
func (f *podFlags) overrideResources(r *corev1.ResourceRequirements) (err error) {
	if r.Requests, err = withAmounts(r.Requests, f.requests); err != nil {
		return fmt.Errorf("--requests: %w", err)
	}
	if r.Limits, err = withAmounts(r.Limits, f.limits); err != nil {
		return fmt.Errorf("--limits: %w", err)
	}
	return nil
}

func withAmounts(old corev1.ResourceList, pairs []string) (corev1.ResourceList, error) {
	amounts := corev1.ResourceList{}
	maps.Copy(amounts, old)
	for _, pair := range pairs {
		name, text, isPair := strings.Cut(strings.TrimSpace(pair), "=")
		amount, err := resource.ParseQuantity(text)
		switch {
		case isPair && text == "":
			delete(amounts, corev1.ResourceName(name))
		case err != nil || name == "" || amount.Sign() < 0:
			return nil, fmt.Errorf("%q is not a resource with an amount, such as cpu=500m or memory=1Gi", pair)
		default:
			amounts[corev1.ResourceName(name)] = amount
		}
	}
	return amounts, nil
}
