package protocol

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/plugin"
)

func TestASidecarsAddressStaysInsideThePod(t *testing.T) {
	for address, want := range map[string]string{
		"localhost:7070":  "tcp 127.0.0.1:7070",
		"[::1]:7070":      "tcp [::1]:7070",
		"unix:///run/s":   "unix /run/s",
		"unix://relative": "",
		"localhost:0":     "",
		"0.0.0.0:7070":    "",
		"example.com:80":  "",
	} {
		network, location, err := Endpoint(address)
		if got := strings.TrimSpace(network + " " + location); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q and %v, want %q", address, got, err, want)
		}
	}
}

// scripted does what the request's cluster says.
type scripted struct{}

func (scripted) Name() string { return "scripted" }

func (scripted) Copy(_ context.Context, r *plugin.CopyRequest) error {
	switch r.Cluster {
	case "refuse":
		return fmt.Errorf("wrapped: %w", plugin.Refuse("no"))
	case "mute":
		return errors.New("")
	case "panic":
		panic("oops")
	}
	r.Copy["seen"] = true
	return nil
}

func TestServeAnswersEveryRequest(t *testing.T) {
	const version = `{"version":"farnode.dev/plugin/v1",`
	for request, want := range map[string]string{
		version + `"call":"describe"}`:                `"description":{}}`,
		version + `"call":"copy"}`:                    `"object":{"seen":true}}`,
		version + `"call":"status","object":{"a":1}}`: `"object":{"a":1}}`,
		version + `"call":"copy","cluster":"refuse"}`: `"refusal":"no"}`,
		version + `"call":"copy","cluster":"mute"}`:   `"error":"no reason given"}`,
		version + `"call":"copy","cluster":"panic"}`:  `"error":"panic: oops"}`,
		version + `"call":"other"}`:                   `"error":"unknown call \"other\""}`,
		`{"version":"v2"}`:                            `"error":"the plugin speaks farnode.dev/plugin/v1, not \"v2\""}`,
		"{} {}":                                       `"error":"reading the request: text follows the JSON object"}`,
	} {
		if got := string(Serve(t.Context(), scripted{}, []byte(request))); got != version+want {
			t.Errorf("%s: got %s, want %s", request, got, version+want)
		}
	}
}

func TestWholeNumbersComeBackExactly(t *testing.T) {
	answer, err := ReadAnswer([]byte(`{"object": {"n": [4611686018427387905, 2.0, 0.5]}}`))
	if want := []any{int64(1<<62 + 1), int64(2), 0.5}; err != nil || !reflect.DeepEqual(answer.Object["n"], want) {
		t.Errorf("got %#v and %v, want %#v", answer.Object["n"], err, want)
	}
}
