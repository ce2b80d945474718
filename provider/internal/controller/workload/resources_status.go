package workload

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/translate"
)

func (resourceKind) ToJSON(o object) (map[string]any, error) { return o.Object, nil }

func (resourceKind) WithStatus(copied object, status map[string]any) (object, error) {
	return translate.WithStatus(copied, status), nil
}

func (k resourceKind) Mirrored(host, copied object) (next object, omitted string) {
	status, cut := k.rules().ResourceStatus(k.definition, host, copied)
	if len(cut) > 0 {
		omitted = fmt.Sprintf("the copy's status is over %d KiB, so these fields are cut short: %s",
			translate.MaxResourceStatus>>10, strings.Join(cut, ", "))
	}
	return translate.WithStatus(host, status), omitted
}

// OutcomeOnly has nothing to offer, as a definition does not say which fields make an outcome.
func (resourceKind) OutcomeOnly(_, _ object) object { return nil }

func (resourceKind) SameStatus(a, b object) bool {
	return reflect.DeepEqual(translate.StatusOf(a), translate.StatusOf(b))
}

// Waiting keeps a status that already says all of it. Such a one differs only by the defaults of the kind's schema.
func (k resourceKind) Waiting(host object, f *fault.Fault) object {
	template := k.definition.Statuses.Waiting
	if over := translate.WithFault(host, translate.StatusOf(host), template, f, k.clocks.host.Now()); k.SameStatus(host, over) {
		return over
	}
	return translate.WithFault(host, nil, template, f, k.clocks.host.Now())
}

func (k resourceKind) Failed(host object, f *fault.Fault) object {
	return translate.WithFault(host, translate.StatusOf(host), k.definition.Statuses.Failed, f, k.clocks.host.Now())
}

// Stopping has nothing to add, as a definition has no status for it.
func (resourceKind) Stopping(host, _ object, _ string) object { return host }

func (k resourceKind) Lost(c *config.Config, host, _ object, message string) object {
	return translate.LostResource(c, k.definition, host, message, k.clocks.host.Now())
}
