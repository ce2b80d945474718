package render

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/farnode/farnode/provider/internal/kinds"
	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
	"github.com/farnode/farnode/provider/internal/translate"
)

// This file has what NetworkPolicies, PodDisruptionBudgets and claims share, as each gets a twin.

// readTwinSource counts an object among those that were found, gives it its namespace, and decodes it.
func readTwinSource[T any](r *Renderer, host *unstructured.Unstructured) (*T, error) {
	r.workloads++
	host.SetNamespace(cmp.Or(host.GetNamespace(), r.Namespace))
	source, err := merge.Strictly[T](host.Object)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", title(host), err)
	}
	return source, nil
}

func (r *Renderer) twinRules() translate.Rules {
	return translate.Rules{Config: r.Config, Owner: marks.Owner{Host: r.Host, Node: r.Config.NodeName}, JobLabels: kinds.JobLabels(r.Definitions)}
}

func (r *Renderer) printTwin(host *unstructured.Unstructured, twin runtime.Object) error {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(twin)
	if err != nil {
		return err
	}
	delete(object, "status")
	if r.Diff {
		return r.printDiffs(host, []stage{{"translation", object}})
	}
	return r.print(object)
}
