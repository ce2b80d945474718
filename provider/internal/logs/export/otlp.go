package export

import (
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/farnode/farnode/provider/internal/logs"
	"github.com/farnode/farnode/provider/internal/version"
)

const (
	gapAttribute = "farnode.gap"
	labelPrefix  = "k8s.pod.label."
	// maxLabels keeps a resource within OpenTelemetry's usual limit of 128 attributes. A shadow's labels are the remote's choice.
	maxLabels = 100
	// identitySize is about what a resource takes without its labels.
	identitySize = 1 << 10
)

var gapNames = map[gap]string{gapOnRemote: "remote", gapAtReceiver: "receiver"}

// conventionalOwners are the controllers that OpenTelemetry's semantic conventions have a name for.
var conventionalOwners = map[[2]string]string{
	{"batch/v1", "Job"}: "k8s.job", {"apps/v1", "ReplicaSet"}: "k8s.replicaset",
	{"apps/v1", "StatefulSet"}: "k8s.statefulset", {"apps/v1", "DaemonSet"}: "k8s.daemonset",
}

// source is whose lines a part holds. The zero value is the node's own.
type source struct {
	run             logs.Run
	namespace, name string
	owner           *metav1.OwnerReference
	// labels belong to a cache.
	labels map[string]string
}

func sourceOf(batch logs.Batch) source {
	pod := batch.Host
	return source{batch.Run, pod.Namespace, pod.Name, metav1.GetControllerOfNoCopy(pod), pod.Labels}
}

func (s source) size() int {
	size := identitySize
	for key, value := range s.labels {
		size += len(labelPrefix) + len(key) + len(value) + 12
	}
	return size
}

func (s source) resource(node string) *resourcepb.Resource {
	attributes := []*commonpb.KeyValue{attribute("farnode.cluster", node), attribute("k8s.node.name", node)}
	if s.name == "" {
		return &resourcepb.Resource{Attributes: attributes}
	}
	restarts := &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: int64(s.run.Restarts)}}
	attributes = append(attributes,
		attribute("k8s.namespace.name", s.namespace), attribute("k8s.pod.name", s.name), attribute("k8s.pod.uid", string(s.run.Pod)),
		attribute("k8s.container.name", s.run.Container), &commonpb.KeyValue{Key: "k8s.container.restart_count", Value: restarts})
	if o := s.owner; o != nil {
		attributes = append(attributes,
			attribute("farnode.job.kind", o.Kind), attribute("farnode.job.name", o.Name), attribute("farnode.job.uid", string(o.UID)))
		if prefix, named := conventionalOwners[[2]string{o.APIVersion, o.Kind}]; named {
			attributes = append(attributes, attribute(prefix+".name", o.Name), attribute(prefix+".uid", string(o.UID)))
		}
	}
	keys := slices.Sorted(maps.Keys(s.labels))
	kept := keys[:min(len(keys), maxLabels)]
	for _, key := range kept {
		attributes = append(attributes, attribute(labelPrefix+key, s.labels[key]))
	}
	return &resourcepb.Resource{Attributes: attributes, DroppedAttributesCount: uint32(len(keys) - len(kept))}
}

func attribute(key, value string) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: stringValue(value)}
}

func stringValue(text string) *commonpb.AnyValue {
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: escapeInvalid(text)}}
}

// escapeInvalid writes each byte that is not UTF-8 as \xNN. Protobuf allows none in a string, and log stores search only strings.
func escapeInvalid(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var escaped []byte
	for text != "" {
		r, width := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && width == 1 {
			escaped = fmt.Appendf(escaped, `\x%02x`, text[0])
		} else {
			escaped = append(escaped, text[:width]...)
		}
		text = text[width:]
	}
	return string(escaped)
}

func (r request) encode(node string, now time.Time) *collectorpb.ExportLogsServiceRequest {
	scope := &commonpb.InstrumentationScope{Name: "farnode", Version: version.String()}
	message := &collectorpb.ExportLogsServiceRequest{}
	for _, p := range r {
		records := make([]*logspb.LogRecord, len(p.records))
		for i, line := range p.records {
			records[i] = line.encode(now)
		}
		message.ResourceLogs = append(message.ResourceLogs, &logspb.ResourceLogs{
			Resource: p.source.resource(node), ScopeLogs: []*logspb.ScopeLogs{{Scope: scope, LogRecords: records}},
		})
	}
	return message
}

func (r record) encode(now time.Time) *logspb.LogRecord {
	encoded := &logspb.LogRecord{TimeUnixNano: uint64(max(r.time, 0)), ObservedTimeUnixNano: uint64(now.UnixNano()), Body: stringValue(r.text)}
	if r.gap != noGap {
		encoded.SeverityNumber, encoded.SeverityText = logspb.SeverityNumber_SEVERITY_NUMBER_WARN, "WARN"
		encoded.Attributes = []*commonpb.KeyValue{attribute(gapAttribute, gapNames[r.gap])}
	}
	return encoded
}
