package cluster

import (
	"bytes"
	"slices"
	"sync"
	"weak"

	"github.com/klauspost/compress/s2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/farnode/farnode/provider/internal/marks"
)

// A small running pod takes 7 KiB as Go's structs, and 2 KiB in protobuf. Most of that is the same in the next pod,
// so it is compressed with an earlier one as the dictionary.

// A packer takes a new sample after so many pods that the last one has not helped to halve.
const poorPacksPerSample = 64

// PackPods returns the Pack for a cache that may hold thousands of pods.
func PackPods() func(*corev1.Pod) Content[*corev1.Pod] { return (&packer{}).pack }

type packer struct {
	mu sync.Mutex
	// Both are made of one sample. Only the encoder gets a table of 32 KiB, which no pod then keeps in memory.
	encoder, decoder *s2.Dict
	poorPacks        int
	// plain and packed are buffers.
	plain, packed []byte
}

func (p *packer) pack(pod *corev1.Pod) Content[*corev1.Pod] {
	p.mu.Lock()
	defer p.mu.Unlock()
	size := pod.Size()
	p.plain = slices.Grow(p.plain[:0], size)[:size]
	_, err := pod.MarshalToSizedBuffer(p.plain)
	utilruntime.Must(err)
	if p.encoder == nil || p.poorPacks >= poorPacksPerSample {
		// Even an empty pod is longer than a dictionary must be.
		sample := bytes.Clone(p.plain[:min(size, s2.MaxDictSize)])
		p.encoder, p.decoder, p.poorPacks = s2.MakeDict(sample, nil), s2.MakeDict(sample, nil), 0
	}
	if p.packed = p.encoder.Encode(p.packed, p.plain); 2*len(p.packed) > size {
		p.poorPacks++
	}
	return &packedPod{data: bytes.Clone(p.packed), decoder: p.decoder, last: weak.Make(pod)}
}

type packedPod struct {
	data    []byte
	decoder *s2.Dict
	// mu guards last, which spares all who look at one change from decoding it again. It lasts until the next garbage collection.
	mu   sync.Mutex
	last weak.Pointer[corev1.Pod]
}

func (p *packedPod) object() *corev1.Pod {
	p.mu.Lock()
	defer p.mu.Unlock()
	pod := p.last.Value()
	if pod == nil {
		pod = &corev1.Pod{}
		utilruntime.Must(pod.Unmarshal(p.protobuf()))
		p.last = weak.Make(pod)
	}
	return pod
}

func (p *packedPod) meta() metav1.Object {
	// Every kind has its metadata in the first field.
	var partial metav1.PartialObjectMetadata
	utilruntime.Must(partial.Unmarshal(p.protobuf()))
	return &partial
}

func (p *packedPod) protobuf() []byte {
	plain, err := p.decoder.Decode(nil, p.data)
	utilruntime.Must(err)
	return plain
}

// TrimManagedFields leaves a host pod those that farnode reads. The rest are half of its size.
func TrimManagedFields(pod *corev1.Pod) {
	// Until a pod has its node, only these say who has claimed it if its record is erased.
	if pod.Spec.NodeName == "" {
		pod.ManagedFields = marks.OnlyClaims(pod.ManagedFields)
	} else {
		pod.ManagedFields = marks.DeletionEvidence(pod)
	}
}
