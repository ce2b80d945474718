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
	// RandomServiceSuffixes are like ServiceSuffixes, for names with a random part. No job waits for such a name.
	RandomServiceSuffixes []string `json:"randomServiceSuffixes"`
	// RefuseBecause says why no job of the kind can be kept apart from other tenants.
	RefuseBecause string `json:"refuseBecause"`
	// Refuse lists fields that cannot be forwarded where the job may have other tenants beside it.
	Refuse []Refusal `json:"refuse"`

	suffixes, randomSuffixes suffixPatterns
}

type suffixPatterns []*regexp.Regexp

func compileSuffixes(field string, suffixes []string) (patterns suffixPatterns, err error) {
	for i, suffix := range suffixes {
		pattern, err := regexp.Compile("^(?:" + suffix + ")$")
		if err != nil {
			return nil, fmt.Errorf("sharing.%s[%d]: %w", field, i, err)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

func (p suffixPatterns) match(jobName, name string) bool {
	suffix, hasPrefix := strings.CutPrefix(name, jobName)
	return hasPrefix && slices.ContainsFunc(p, func(pattern *regexp.Regexp) bool { return pattern.MatchString(suffix) })
}

func (d *Definition) compileSharing() (err error) {
	for i, key := range d.Sharing.JobLabels {
		if problems := content.IsLabelKey(key); len(problems) > 0 {
			return fmt.Errorf("sharing.jobLabels[%d]: %s", i, problems[0])
		}
	}
	if d.Sharing.suffixes, err = compileSuffixes("serviceSuffixes", d.Sharing.ServiceSuffixes); err != nil {
		return err
	}
	d.Sharing.randomSuffixes, err = compileSuffixes("randomServiceSuffixes", d.Sharing.RandomServiceSuffixes)
	return err
}

// MakesService reports whether the operator may make a Service of this name for a job.
func (d *Definition) MakesService(job *unstructured.Unstructured, name string) bool {
	return d.NeedsService(job, name) || d.Sharing.randomSuffixes.match(job.GetName(), name)
}

// NeedsService is MakesService for the names that are known before the job starts.
func (d *Definition) NeedsService(job *unstructured.Unstructured, name string) bool {
	if d.Sharing.suffixes.match(job.GetName(), name) {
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
