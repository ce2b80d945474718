package doctor

import (
	"testing"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/admin/crds"
	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestTheFieldsOfAnInstalledCRDThatItsDefinitionDoesNotKnowAreNamed(t *testing.T) {
	with := func(fields string) *kinds.CRD { return toyCRD(t, "spec: {properties: {"+fields+"}}") }
	plain, newer := with("size: {}, open: {x-kubernetes-preserve-unknown-fields: true}"), with("secretName: {}, image: {}")
	const known = "ok: *definitions of toy*"
	for _, c := range []struct {
		host, remote *kinds.CRD
		allowed      config.Patterns
		want         []string
	}{
		{plain, plain, nil, []string{known}},
		{newer, newer, nil, []string{"warn: *refused if it sets spec.secretName; these pass as they are: spec.image"}},
		{plain, newer, nil, []string{"warn: *; the remote's CRD has spec.image, spec.secretName"}},
		{newer, newer, config.Patterns{"Toy.spec.secretName", "Toy.spec.image"}, []string{known}},
		{plain, nil, nil, []string{known, "skip: the remote's CRDs for toy could not be read*--remote-context"}},
		{nil, nil, nil, []string{"skip: the host's CRDs for toy could not be read", "skip: the remote's"}},
	} {
		v1 := []string{"v1"}
		state := kindState{kind: crds.Kind{toy}, onHost: v1, onRemote: v1, hostCRD: c.host, remoteCRD: c.remote}
		got := judgeFields(&config.Config{Allow: config.Allow{UnknownFields: c.allowed}}, []kindState{state})
		if len(got) != len(c.want) {
			t.Fatalf("got %v, want %q", got, c.want)
		}
		for i, want := range c.want {
			expect(t, want, got[i])
		}
	}
}
