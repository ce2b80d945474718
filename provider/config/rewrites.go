package config

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/farnode/farnode/provider/internal/marks"
)

// Rewrites turn the host's names for things into the remote's, in pods and every kind. In each list the longest match wins.
type Rewrites struct {
	// Images replace the start of an image's name: a registry, or a registry and a path.
	Images []Rewrite `json:"images,omitempty" patchMergeKey:"from"`
	// NodeLabels replace a key, and its values, in selectors, affinity, topology keys and tolerations.
	NodeLabels []LabelRewrite `json:"nodeLabels,omitempty" patchMergeKey:"from"`
	// Resources replace a resource's name in requests, limits and tolerations.
	Resources []Rewrite `json:"resources,omitempty" patchMergeKey:"from"`
	// Addresses replace a host name, with a scheme or a port if given, in env, commands, args and the like.
	Addresses []Rewrite `json:"addresses,omitempty" patchMergeKey:"from"`
}

// Rewrite replaces From with To.
type Rewrite struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// LabelRewrite replaces a node label.
type LabelRewrite struct {
	From string `json:"from"`
	// To defaults to From.
	To string `json:"to,omitempty"`
	// Values that are not listed stay as they are.
	Values map[string]string `json:"values,omitempty"`
}

// IsZero reports whether there is nothing to rewrite.
func (r Rewrites) IsZero() bool {
	return len(r.Images)+len(r.NodeLabels)+len(r.Resources)+len(r.Addresses) == 0
}

func (r Rewrites) check() error {
	return cmp.Or(
		checkRewrites("images", r.Images, isImagePrefix),
		checkRewrites("resources", r.Resources, content.IsLabelKey),
		checkRewrites("addresses", r.Addresses, isOneWord),
		checkLabelRewrites(r.NodeLabels),
	)
}

func checkRewrites(field string, rewrites []Rewrite, rule func(string) []string) error {
	var errs []error
	for i, rewrite := range rewrites {
		where := fmt.Sprintf("rewrites.%s[%d]", field, i)
		errs = append(errs, checkValue(where+".from", rewrite.From, rule), checkValue(where+".to", rewrite.To, rule))
	}
	return cmp.Or(errs...)
}

func checkLabelRewrites(rewrites []LabelRewrite) error {
	var errs []error
	for i, label := range rewrites {
		where := fmt.Sprintf("rewrites.nodeLabels[%d]", i)
		errs = append(errs,
			checkValue(where+".from", label.From, content.IsLabelKey),
			checkValue(where+".to", cmp.Or(label.To, label.From), content.IsLabelKey),
			require(!marks.Ours(label.From), "%s.from: selectors on %s never reach the remote", where, label.From))
		for _, value := range label.Values {
			errs = append(errs, checkValue(where+".values", value, content.IsLabelValue))
		}
	}
	return cmp.Or(errs...)
}

// isOneWord returns its complaints, as Kubernetes' validation rules do.
func isOneWord(text string) []string {
	if len(strings.Fields(text)) != 1 {
		return []string{"want one word"}
	}
	return nil
}

func isImagePrefix(text string) []string {
	if strings.Contains(text, "://") {
		return []string{"an image's name has no scheme"}
	}
	return isOneWord(text)
}
