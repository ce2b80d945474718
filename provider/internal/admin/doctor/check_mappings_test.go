package doctor

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/config"
)

// A new list in Mappings fails this test until doctor checks it.
func TestEveryMappingHasATarget(t *testing.T) {
	for field := range reflect.TypeFor[config.Mappings]().Fields() {
		var c config.Config
		switch value := reflect.ValueOf(&c.Mappings).Elem().FieldByIndex(field.Index).Addr().Interface().(type) {
		case *config.Map:
			*value = config.Map{{Name: "near-*", Remote: new("far")}, {Name: "*"}, {Name: "none", Remote: new("")}}
		case *[]config.ObjectMapping:
			*value = []config.ObjectMapping{{Kind: "Runtime", Name: "far"}}
		case *string:
			*value = "far"
		}
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if got := targetsOf(&c); len(got) != 1 || got[0].name != "far" || got[0].setting != "mappings."+key {
			t.Errorf("%s gives %v", key, got)
		}
	}
}

func TestTheNamesThatAnOverlayPutsInAreFound(t *testing.T) {
	for patch, want := range map[string]string{
		`spec: {priorityClassName: high, imagePullSecrets: [{name: pull}, {name: old, $patch: delete}]}`:                                 "Secret/pull PriorityClass/high",
		`spec: {volumes: [{name: a, persistentVolumeClaim: {claimName: data}}, {name: b, secret: {secretName: maybe, optional: true}}]}`: "PersistentVolumeClaim/data",
		`spec: {containers: [{name: "*", env: [{name: A, valueFrom: {configMapKeyRef: {name: map, key: a}}}]}]}`:                         "ConfigMap/map",
		`spec: {driver: {serviceAccount: spark}, imagePullSecrets: [pull]}`:                                                              "ServiceAccount/spark Secret/pull",
		`{metadata: {labels: {serviceAccount: mine}}, spec: {runtimeClassName: null}}`:                                                   "",
		`[{op: add, path: /spec/imagePullSecrets/-, value: {name: pull}}, {op: replace, path: /spec/runtimeClassName, value: kata}]`:     "Secret/pull RuntimeClass/kata",
		`[{op: test, path: /spec/priorityClassName, value: low}]`:                                                                        "",
	} {
		var got []string
		for _, found := range overlayTargets(config.Overlay{Patch: config.Patch(patch)}) {
			got = append(got, found.kind.Kind+"/"+found.name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", patch, got, want)
		}
	}
}

func TestADryRunShowsOnlyWhatItsAnswerProves(t *testing.T) {
	account := target{kind: accountKind, name: "a"}
	for _, c := range []struct {
		target       target
		answer, want error
	}{
		{account, nil, nil},
		{account, errNoAccount, errAbsent},
		{account, errQuotaFull, nil},
		{account, errPolicy, errPolicy},
		{target{kind: priorityClassKind, name: "high"}, errNoAccount, errNoAccount},
	} {
		if got := judgeDryRun(c.target, c.answer); !errors.Is(got, c.want) {
			t.Errorf("%s after %v: got %v, want %v", c.target, c.answer, got, c.want)
		}
	}
}

func TestATargetFailsOnlyIfNoWorkCanHaveIt(t *testing.T) {
	a, b := []string{"a"}, []string{"b"}
	for want, s := range map[string]sighting{
		"ok: ": {found: a},
		`FAIL: the remote lacks the Secret "s" (mappings.secrets), so work in a`: {absent: a},
		"warn: the remote lacks*work in b":                                       {found: a, absent: b},
		"warn: the remote lacks*work in a":                                       {absent: a, unknown: errForbidden},
		fmt.Sprint("warn: could not tell*", errForbidden):                        {found: a, unknown: errForbidden},
		"skip: could not tell":                                                   {},
	} {
		expect(t, want, judgeTarget(target{kind: secretKind, name: "s", setting: "mappings.secrets"}, s))
	}
}
