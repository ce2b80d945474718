package workload

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/marks"
)

// recordPatch is the merge patch that writes a record, by compare-and-swap.
type recordPatch struct {
	Metadata struct {
		ResourceVersion string            `json:"resourceVersion"`
		Annotations     map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	} `json:"spec,omitzero"`
}

// recordOf returns a host object's record, or what it said before kubectl replace erased it or set it back.
func (c *controller[T]) recordOf(host T, remember bool) marks.Record {
	record := marks.RecordOf(host)
	restore := func(known marks.Record) {
		if known.Node != "" && (known.Node != record.Node || known.HasCopy() && known.Copy != record.Copy) {
			record = known
		}
	}
	if !remember || record.Node == "" {
		restore(c.memory.recall(host.GetUID()).record)
		return record
	}
	c.memory.note(host.GetUID(), func(r *recollection) {
		restore(r.record)
		r.record = record
	})
	return record
}

// writeRecord stores a record on the host object, and reports whether that took a write.
func (p *pass[T]) writeRecord(record marks.Record) (written bool, err error) {
	return p.writeRecordIn(p.ctx, record)
}

func (p *pass[T]) writeRecordIn(ctx context.Context, record marks.Record) (written bool, err error) {
	record.UID, record.Node = p.host.GetUID(), p.Config.NodeName
	if record.String() == p.host.GetAnnotations()[marks.RecordAnnotation] {
		return false, nil
	}
	var patch recordPatch
	p.kind.alongWithRecord(p.host, &patch, &record)
	patch.Metadata.ResourceVersion = p.host.GetResourceVersion()
	patch.Metadata.Annotations = map[string]string{marks.RecordAnnotation: record.String()}
	data, err := json.Marshal(patch)
	if err != nil {
		return false, err
	}
	host, err := p.controller.host.Patch(ctx, p.host, types.MergePatchType, data)
	if err != nil {
		return false, hostFault("write its record on", err)
	}
	p.host, p.record = p.hosts.Observe(host), record
	return true, nil
}
