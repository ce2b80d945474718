// Package hostquota has the host's ResourceQuotas bind custom resources.
package hostquota

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/kinds"
)

// Controller is to be written.
type Controller struct{}

// Charge is to be written.
func (*Controller) Charge(context.Context, *kinds.Definition, *unstructured.Unstructured) error {
	return nil
}

// OnChange is to be written.
func (*Controller) OnChange(string, func(types.NamespacedName)) {}
