package yamlfile

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// nestedAliases returns one line in which each level has nine aliases of the one before, and the first is 4,000 bytes.
// The zeros keep aliases below the share of all values at which the YAML libraries would stop.
func nestedAliases(levels int) string {
	text := "{zeros: [" + strings.Repeat("0,", 3000) + "], l0: &l0 " + strings.Repeat("x", 4000)
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf(", l%d: &l%d [%s]", i, i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 9))
	}
	return text + "}"
}

func TestAliasesMayExpandAFileOnlyUpToTheLimit(t *testing.T) {
	asLayer := func(text string) error {
		return new(Layers[document]).Add("f", []byte(text), func(map[string]any) error { return nil })
	}
	asManifest := func(text string) error {
		_, err := Objects("f", []byte(text))
		return err
	}
	const pod = "apiVersion: v1\nkind: Pod\nspec: "
	// Three levels add 3.1 MiB.
	fits, huge := nestedAliases(3), nestedAliases(5)
	for _, c := range []struct {
		name string
		err  error
		line int
	}{
		{"a manifest that fits", asManifest(pod + fits), 0},
		{"a layer that fits", asLayer("raw: " + fits), 0},
		{"a large file with no alias", asManifest(pod + strings.Repeat("x", MaxExpansion+1)), 0},
		{"a manifest", asManifest(pod + huge), 3},
		{"two manifests together", asManifest(pod + fits + "\n---\n" + pod + fits), 7},
		{"a layer", asLayer("raw: " + huge), 1},
		{"strings together", asLayer("raw: " + strconv.Quote(fits) + "\n---\nraw: " + strconv.Quote(fits)), 3},
		{"an anchor in itself", asLayer("raw: &a [*a]"), 1},
		{"any other file", Decode("f", []byte("loose: "+huge), new(document)), 1},
	} {
		got := fmt.Sprint(c.err)
		refused := strings.HasPrefix(got, fmt.Sprintf("f: line %d: ", c.line)) && strings.HasSuffix(got, "limit of 4 MiB")
		if c.line == 0 && c.err == nil {
			continue
		}
		if !refused {
			t.Errorf("%s: got %v", c.name, c.err)
		}
	}
}
