package translate

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/farnode/farnode/provider/internal/marks"
	"github.com/farnode/farnode/provider/internal/merge"
)

// A copy's marks.SentAnnotation holds the host's state as of the last send, so that an update carries only what the
// host has changed since. It lies on the copy because there it changes in the same write as the spec.
//
// That state is from before the translation and the overlays, and so has values that must not leave the host. It is
// therefore sealed: the digest of the state, and then a sentNote as JSON, gzipped when long.
//
// A copy from before there were seals has the bare state as JSON, or gzipped in base64 behind gzipPrefix.
const (
	gzipPrefix   = "gzip:"
	gzipMagic    = "\x1f\x8b"
	digestSize   = 16
	maxPlainSent = 4 << 10
	// sentPadding hides the exact length of a value.
	sentPadding = 64
	// minSentRoom holds a note whose state is a single stub.
	minSentRoom = 320
	// maxStoredObject is etcd's default limit on one object.
	maxStoredObject = 1536 << 10
	// maxUnpackedSent is the API's limit on a request, with room for the characters that JSON escapes.
	maxUnpackedSent = 6 * (3 << 20)
)

type sentNote struct {
	State json.RawMessage `json:"state"`
	// Abridged says that State has been through merge.Abridge, as it would not fit.
	Abridged bool `json:"abridged,omitempty"`
	// Needs are what the copy uses. Nil means that they are not known.
	Needs []Need `json:"needs,omitzero"`
}

// encodeSent returns the annotation for a copy that has these other annotations. It never fails for size.
// Without a key, as in farnode render, it is empty.
func encodeSent[T any](r Rules, host metav1.Object, state T, needs []Need, others map[string]string) (string, error) {
	data, err := json.Marshal(state)
	if err != nil || r.SealKey == "" {
		return "", err
	}
	seal := func(note sentNote) (string, error) {
		packed, err := pack(note)
		return r.SealKey.seal(host.GetUID(), slices.Concat(stateDigest(data), packed)), err
	}
	room := sentRoom(len(data), others)
	text, err := seal(sentNote{State: data, Needs: needs})
	if err != nil || len(text) <= room {
		return text, err
	}
	var whole any
	if err := utiljson.Unmarshal(data, &whole); err != nil {
		return "", err
	}
	// The first sizes are larger than the room, since most states compress well.
	for size := 4 * room; err == nil && len(text) > room && size > 0; size /= 2 {
		note := sentNote{Abridged: true}
		if size >= room/2 {
			note.Needs = needs
		}
		if note.State, err = json.Marshal(merge.Abridge(whole, size)); err == nil {
			text, err = seal(note)
		}
	}
	return text, err
}

// sentRoom takes half of what the API's limits leave, and so leaves the rest to the marks, the status and the remote.
func sentRoom(stateSize int, annotations map[string]string) int {
	return max(min(annotationRoom(annotations), maxStoredObject-stateSize)/2, minSentRoom)
}

// annotationRoom returns how much the API allows beside these annotations, not counting marks.SentAnnotation among them.
func annotationRoom(annotations map[string]string) int {
	room := apivalidation.TotalAnnotationSizeLimitB
	for key, value := range annotations {
		if key != marks.SentAnnotation {
			room -= len(key) + len(value)
		}
	}
	return room
}

func stateDigest(state []byte) []byte {
	sum := sha256.Sum256(state)
	return sum[:digestSize]
}

func pack(note sentNote) ([]byte, error) {
	data, err := json.Marshal(note)
	if err != nil {
		return nil, err
	}
	if len(data) > maxPlainSent {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		if _, err := writer.Write(data); err != nil {
			return nil, err
		}
		if err := writer.Close(); err != nil {
			return nil, err
		}
		data = packed.Bytes()
	}
	return append(data, bytes.Repeat([]byte(" "), sentPadding-len(data)%sentPadding)...), nil
}

// gunzip ignores the padding after the stream. It returns nil for a damaged one.
func gunzip(packed io.Reader) []byte {
	reader, err := gzip.NewReader(packed)
	if err != nil {
		return nil
	}
	reader.Multistream(false)
	data, err := io.ReadAll(io.LimitReader(reader, maxUnpackedSent))
	if err != nil {
		return nil
	}
	return data
}

// setSent does nothing for an empty text.
func setSent(copied metav1.Object, text string) {
	if text == "" {
		return
	}
	copied.SetAnnotations(labels.Merge(copied.GetAnnotations(), labels.Set{marks.SentAnnotation: text}))
}

// IsSealed reports whether a copy's marks.SentAnnotation has the form that the remote can neither read nor forge.
func IsSealed(copied metav1.Object) bool {
	return strings.HasPrefix(copied.GetAnnotations()[marks.SentAnnotation], sealedPrefix)
}

// unsealedState returns the state on a copy from before there were seals, or nil.
func unsealedState(copied metav1.Object) []byte {
	text, packed := strings.CutPrefix(copied.GetAnnotations()[marks.SentAnnotation], gzipPrefix)
	data := []byte(text)
	if packed {
		data = gunzip(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	}
	if !bytes.HasPrefix(data, []byte("{")) || !json.Valid(data) {
		return nil
	}
	return data
}

// sentDigest returns the digest of the state that was last sent, or nil if the annotation is missing or damaged.
func (r Rules) sentDigest(host, copied metav1.Object) []byte {
	if opened := r.openSent(host, copied); opened != nil {
		return opened[:digestSize]
	}
	if state := unsealedState(copied); state != nil {
		return stateDigest(state)
	}
	return nil
}

func (r Rules) openSent(host, copied metav1.Object) []byte {
	if !IsSealed(copied) {
		return nil
	}
	return r.SealKey.open(host.GetUID(), copied.GetAnnotations()[marks.SentAnnotation])
}

// readSent returns a note with no state if the annotation is missing or damaged.
func (r Rules) readSent(host, copied metav1.Object) (note sentNote) {
	opened := r.openSent(host, copied)
	if opened == nil {
		return sentNote{State: unsealedState(copied)}
	}
	data := opened[digestSize:]
	if bytes.HasPrefix(data, []byte(gzipMagic)) {
		data = gunzip(bytes.NewReader(data))
	}
	if json.Unmarshal(data, &note) != nil {
		return sentNote{}
	}
	return note
}

// SaysWhatWasSent reports whether a copy has a marks.SentAnnotation that can be read.
func (r Rules) SaysWhatWasSent(host, copied metav1.Object) bool {
	return r.sentDigest(host, copied) != nil
}

func wasSent[T any](r Rules, state T, host, copied metav1.Object) bool {
	data, err := json.Marshal(state)
	return err == nil && bytes.Equal(stateDigest(data), r.sentDigest(host, copied))
}

// stateIn returns the state in a note, or the zero state if there is none. What was left out of it is looked for in sources.
// complete is false if some list or object is in none of them.
func stateIn[T any](note sentNote, sources ...T) (state T, complete bool) {
	var zero T
	data, complete := []byte(note.State), true
	if note.Abridged {
		var abridged any
		var values []any
		if convert(note.State, &abridged) != nil || convert(sources, &values) != nil {
			return zero, false
		}
		var restored any
		restored, complete = merge.Restore(abridged, values...)
		data, _ = json.Marshal(restored) // It was decoded from JSON, so it encodes.
	}
	if utiljson.Unmarshal(data, &state) != nil {
		return zero, false
	}
	return state, complete
}

// convert passes a value through JSON, and keeps whole numbers whole.
func convert[From, To any](from From, to *To) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(data, to)
}

// NeedsOf returns what an existing copy uses, given today's translation of its host object. The two differ if
// the overlays have changed since the copy was made.
func NeedsOf[T metav1.Object](r Rules, host, existing T, today Copy[T]) []Need {
	note := r.readSent(host, existing)
	switch {
	case note.Needs != nil:
		return note.Needs
	case note.State != nil && !IsSealed(existing):
		// The names in such a copy stand for all the keys that its host object names.
		return slices.DeleteFunc(slices.Clone(today.declared), func(declared Need) bool {
			return !slices.ContainsFunc(today.Needs, func(used Need) bool { return used.Kind == declared.Kind && used.Name == declared.Name })
		})
	default:
		return today.Needs
	}
}

// known returns needs in the form that a sentNote does not take for unknown.
func known(needs []Need) []Need { return append([]Need{}, needs...) }
