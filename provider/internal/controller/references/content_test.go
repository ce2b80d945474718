package references

import (
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/translate"
)

func TestWhatMayTravel(t *testing.T) {
	source := func(secretType corev1.SecretType, metadata metav1.ObjectMeta) *content {
		c := contentOf(&metadata)
		c.secretType, c.text, c.binary = secretType, map[string]string{"a": "1"}, map[string][]byte{"b": {2}, "c": {3}}
		return c
	}
	mark := func(value string) map[string]string { return map[string]string{marks.NeverLeave: value} }
	keys := func(used, required string) translate.Need {
		ref := marks.Reference{Keys: strings.Fields(used)}
		return translate.Need{Reference: ref, Required: required != "", RequiredKeys: strings.Fields(required)}
	}
	pull := translate.Need{Reference: marks.Reference{Keys: translate.PullKeys}}
	pullSecret := func(annotation string) *content {
		c := source(corev1.SecretTypeDockercfg, metav1.ObjectMeta{Annotations: map[string]string{annotation: "default"}})
		c.binary[corev1.DockerConfigKey] = []byte("{}")
		return c
	}
	openShifts := pullSecret("openshift.io/internal-registry-auth-token.service-account")
	tls, whole := source(corev1.SecretTypeTLS, metav1.ObjectMeta{}), translate.Need{Required: true}

	for name, c := range map[string]struct {
		source *content
		need   translate.Need
		// want is the copy's type and keys.
		want   string
		reason fault.Reason
	}{
		"all of it keeps its type":     {tls, whole, "kubernetes.io/tls a b c", ""},
		"some keys lose it":            {tls, keys("a b", "a b"), "Opaque a b", ""},
		"a missing optional key":       {tls, keys("b x", "b"), "Opaque b", ""},
		"a missing required key":       {tls, keys("b x", "x"), "Opaque b", fault.MissingReference},
		"a missing source":             {nil, whole, "", fault.MissingReference},
		"a missing optional source":    {nil, translate.Need{}, "", ""},
		"never-leave with no value":    {source("", metav1.ObjectMeta{Labels: mark("")}), whole, "", fault.Refused},
		"never-leave, even optional":   {source("", metav1.ObjectMeta{Annotations: mark("true")}), translate.Need{}, "", fault.Refused},
		"never-leave that is off":      {source("x", metav1.ObjectMeta{Labels: mark("False")}), whole, "x a b c", ""},
		"one mark that is on decides":  {source("", metav1.ObjectMeta{Labels: mark("false"), Annotations: mark("yes")}), whole, "", fault.Refused},
		"a pull secret keeps its type": {pullSecret("note"), pull, "kubernetes.io/dockercfg .dockercfg", ""},
		"OpenShift's is left out":      {openShifts, pull, "", ""},
		"and so is its older one":      {pullSecret("openshift.io/token-secret.name"), pull, "", ""},
		"OpenShift's as a volume":      {openShifts, whole, "", fault.Refused},
		"OpenShift's as optional env":  {openShifts, keys(".dockercfg", ""), "", fault.Refused},
		"any key of a token Secret":    {source(corev1.SecretTypeServiceAccountToken, metav1.ObjectMeta{}), keys("b", ""), "", fault.Refused},
	} {
		t.Run(name, func(t *testing.T) {
			var got string
			var reason fault.Reason
			selected, err := c.source.selectFor(c.need)
			if selected != nil {
				text, binary := slices.Sorted(maps.Keys(selected.text)), slices.Sorted(maps.Keys(selected.binary))
				got = strings.Join(slices.Concat([]string{string(selected.secretType)}, text, binary), " ")
			}
			if err != nil {
				reason = fault.As(err).Reason
			}
			if got != c.want || reason != c.reason || fault.IsTerminal(err) != (c.reason == fault.Refused) {
				t.Errorf("got %q and %v, want %q and the reason %q", got, err, c.want, c.reason)
			}
		})
	}
}

func TestARefusalDoesNotQuoteTheSecret(t *testing.T) {
	c := &content{binary: map[string][]byte{"word": []byte("sesame\n"), "short": []byte("no")}}
	err := c.hideValues(apierrors.NewBadRequest("sesame, or " + base64.StdEncoding.EncodeToString(c.binary["word"]) + ", is not allowed"))
	if want := "[hidden], or [hidden], is not allowed"; err.Error() != want || !apierrors.IsBadRequest(err) {
		t.Errorf("got %v, want a bad request that says %q", err, want)
	}
	for _, other := range []error{nil, errors.New("timeout")} {
		if got := c.hideValues(other); !errors.Is(got, other) {
			t.Errorf("%v became %v", other, got)
		}
	}
}
