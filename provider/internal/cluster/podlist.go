package cluster

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// client-go decodes a whole list before it returns any of it, which for ten thousand pods takes more memory than all the rest of farnode.

// protobufPrefix starts each answer in protobuf. A runtime.Unknown follows, which has the list in one field.
const protobufPrefix = "k8s\x00"

// The numbers of the fields in runtime.Unknown and corev1.PodList.
const rawField, metadataField, itemsField protowire.Number = 2, 1, 2

// eachPod reads one page of a list, and decodes its pods as they arrive.
func (c *Clients) eachPod(ctx context.Context, namespace string, options metav1.ListOptions, visit func(runtime.Object)) (metav1.ListInterface, error) {
	body, err := c.Core.CoreV1().RESTClient().Get().NamespaceIfScoped(namespace, namespace != metav1.NamespaceAll).
		Resource("pods").VersionedParams(&options, scheme.ParameterCodec).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return readPodList(bufio.NewReaderSize(body, 64<<10), visit)
}

func readPodList(body *bufio.Reader, visit func(runtime.Object)) (metav1.ListInterface, error) {
	if start, _ := body.Peek(len(protobufPrefix)); string(start) != protobufPrefix {
		return readWholePodList(body, visit)
	}
	_, _ = body.Discard(len(protobufPrefix)) // Peek has read them.
	answer := fieldReader{body: body}
	for {
		number, length, err := answer.next()
		if err != nil {
			return nil, err
		}
		if number == rawField {
			list, err := answer.readPods(length, visit)
			// A connection is used again only after its answer has been read to the end.
			_, _ = io.Copy(io.Discard, body)
			return list, err
		}
		if _, err := answer.value(length); err != nil {
			return nil, err
		}
	}
}

// readWholePodList is for a proxy that answers in JSON.
func readWholePodList(body io.Reader, visit func(runtime.Object)) (metav1.ListInterface, error) {
	var data bytes.Buffer
	if _, err := data.ReadFrom(body); err != nil {
		return nil, err
	}
	decoded, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), data.Bytes())
	if err != nil {
		return nil, err
	}
	list, isList := decoded.(*corev1.PodList)
	if !isList {
		return nil, fmt.Errorf("the answer to a list of pods is a %T", decoded)
	}
	for _, pod := range list.Items {
		visit(&pod)
	}
	return &list.ListMeta, nil
}

// fieldReader reads protobuf fields that have a length, as all of a list's do. Wherever the answer breaks off, that is an error.
type fieldReader struct {
	body *bufio.Reader
	// read counts the bytes so far, and buffer holds the last value.
	read   uint64
	buffer []byte
}

func (f *fieldReader) readPods(length uint64, visit func(runtime.Object)) (metav1.ListInterface, error) {
	var list metav1.ListMeta
	for end := f.read + length; f.read < end; {
		number, length, err := f.next()
		if err != nil {
			return nil, err
		}
		value, err := f.value(length)
		switch {
		case err != nil:
		case number == metadataField:
			err = list.Unmarshal(value)
		case number == itemsField:
			pod := &corev1.Pod{}
			if err = pod.Unmarshal(value); err == nil {
				visit(pod)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return &list, nil
}

// next reads what comes before a field's value.
func (f *fieldReader) next() (number protowire.Number, length uint64, err error) {
	tag, err := binary.ReadUvarint(f.body)
	if err == nil {
		length, err = binary.ReadUvarint(f.body)
	}
	if err != nil {
		return 0, 0, brokenOff(err)
	}
	number, kind := protowire.DecodeTag(tag)
	if kind != protowire.BytesType {
		return 0, 0, errors.New("the answer is not a list of pods")
	}
	f.read += uint64(protowire.SizeVarint(tag) + protowire.SizeVarint(length))
	return number, length, nil
}

// value is valid until the next call.
func (f *fieldReader) value(length uint64) ([]byte, error) {
	if length > maxEvent {
		return nil, errors.New("a pod in the list is too large")
	}
	f.buffer = slices.Grow(f.buffer[:0], int(length))[:length]
	f.read += length
	if _, err := io.ReadFull(f.body, f.buffer); err != nil {
		return nil, brokenOff(err)
	}
	return f.buffer, nil
}

func brokenOff(err error) error { return fmt.Errorf("the list of pods breaks off: %w", err) }
