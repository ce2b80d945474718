package crds

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/farnode/farnode/provider/internal/kinds"
)

func toys(versions ...string) (kind Kind) {
	for _, version := range versions {
		kind = append(kind, &kinds.Definition{Resource: kinds.Resource{Group: "example.com", Version: version, Plural: "toys"}})
	}
	return kind
}

func readToyCRD(t *testing.T, text string) (*kinds.CRD, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "crd.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	found, err := ReadFiles([]string{dir}, []Kind{toys("v1")})
	return found["toys.example.com"], err
}

const header = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: toys.example.com, uid: a, annotations: {api-approved.kubernetes.io: b, other: c}}
`

func TestFarnodePrefersTheFirstOfItsVersionsThatIsServed(t *testing.T) {
	all := Kinds(toys("v1", "v2"))
	if len(all) != 1 {
		t.Fatalf("two versions make %d kinds", len(all))
	}
	for served, want := range map[string]*kinds.Definition{"v2 v1": all[0][0], "v2 v3": all[0][1], "v3": nil} {
		if got := all[0].Among(strings.Fields(served)); got != want {
			t.Errorf("%s: got %v, want %v", served, got, want)
		}
	}
}

func TestAFileWithNoUsableCRDIsAnError(t *testing.T) {
	for want, text := range map[string]string{
		"holds no CRD of an enabled plugin": "{apiVersion: v1, kind: Pod, metadata: {name: toys.example.com}}",
		"serves [v2], and farnode needs v1": header + "spec: {versions: [{name: v2, served: true}]}",
	} {
		if _, err := readToyCRD(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheHostsCRDNeedsNoWebhookAndKeepsOnlyItsApproval(t *testing.T) {
	for strategy, want := range map[string]string{
		"None":    "map[versions:[map[name:v1 served:true] map[name:v2 storage:true]]]",
		"Webhook": "map[versions:[map[name:v1 served:true storage:true]]]",
	} {
		crd, err := readToyCRD(t, header+"spec: {conversion: {strategy: "+strategy+"}, "+
			"versions: [{name: v1, served: true}, {name: v2, storage: true}]}")
		if err != nil {
			t.Fatal(err)
		}
		made := ForHost(crd, "v1")
		if got := fmt.Sprint(made.Object["spec"]); got != want {
			t.Errorf("%s: got %s, want %s", strategy, got, want)
		}
		if got := fmt.Sprint(made.Object["metadata"]); got != "map[annotations:map[api-approved.kubernetes.io:b] name:toys.example.com]" {
			t.Errorf("%s: the metadata is %s", strategy, got)
		}
	}
}
