package kinds

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Sharing says where a job could meet the work of another host namespace, if both go to one remote namespace.
type Sharing struct {
	// JobLabels are the keys of the labels by which the operator, and its Services, find one job's pods.
	JobLabels []string `json:"jobLabels"`
	// ServiceSuffixes are regular expressions for what follows the job's name in the names of the operator's Services.
	ServiceSuffixes []string `json:"serviceSuffixes"`
	// RefuseBecause says why no job of the kind can be kept apart from other tenants.
	RefuseBecause string `json:"refuseBecause"`

	suffixes []*regexp.Regexp
}

func (d *Definition) compileSharing() error {
	for i, key := range d.Sharing.JobLabels {
		if problems := content.IsLabelKey(key); len(problems) > 0 {
			return fmt.Errorf("sharing.jobLabels[%d]: %s", i, problems[0])
		}
	}
	for i, suffix := range d.Sharing.ServiceSuffixes {
		pattern, err := regexp.Compile("^(?:" + suffix + ")$")
		if err != nil {
			return fmt.Errorf("sharing.serviceSuffixes[%d]: %w", i, err)
		}
		d.Sharing.suffixes = append(d.Sharing.suffixes, pattern)
	}
	return nil
}

// MakesService reports whether the operator may make a Service of this name for a job.
func (d *Definition) MakesService(job *unstructured.Unstructured, name string) bool {
	suffix, hasPrefix := strings.CutPrefix(name, job.GetName())
	if hasPrefix && slices.ContainsFunc(d.Sharing.suffixes, func(pattern *regexp.Regexp) bool { return pattern.MatchString(suffix) }) {
		return true
	}
	return slices.ContainsFunc(d.Services, func(s Service) bool {
		return slices.ContainsFunc(s.Name.Find(job.Object), func(place Place) bool { return place.Value == name })
	})
}

// JobLabels returns the Sharing.JobLabels of all the definitions.
func JobLabels(definitions []*Definition) (keys []string) {
	for _, d := range definitions {
		keys = append(keys, d.Sharing.JobLabels...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
