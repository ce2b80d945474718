package translate

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/farnode/farnode/provider/internal/fault"
	"github.com/farnode/farnode/provider/internal/marks"
)

// marks.SentAnnotation holds JSON: as it is when short, or else gzipped in base64 behind a prefix.
const (
	gzipPrefix   = "gzip:"
	maxPlainSent = 4 << 10
	// maxSent leaves room for other annotations in the API's 256 KiB.
	maxSent = 192 << 10
	// maxUnpackedSent is the API's limit on a whole object.
	maxUnpackedSent = 3 << 20
)

func encodeSent[T any](state T) (string, error) {
	data, err := json.Marshal(state)
	if err != nil || len(data) <= maxPlainSent {
		return string(data), err
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	if _, err := writer.Write(data); err != nil {
		return "", err
	}
	if err := writer.Close(); err != nil {
		return "", err
	}
	text := gzipPrefix + base64.StdEncoding.EncodeToString(packed.Bytes())
	if len(text) > maxSent {
		return "", fault.Refuse("the workload is too large: %d KiB when compressed, and the limit is %d KiB",
			packed.Len()>>10, base64.StdEncoding.DecodedLen(maxSent)>>10)
	}
	return text, nil
}

// sentJSON returns what was last sent to a copy, or nil if that cannot be read.
func sentJSON(copied metav1.Object) []byte {
	text, packed := strings.CutPrefix(copied.GetAnnotations()[marks.SentAnnotation], gzipPrefix)
	if !packed {
		return []byte(text)
	}
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil {
		return nil
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxUnpackedSent))
	if err != nil {
		return nil
	}
	return data
}

// lastSent returns the zero state if the annotation is damaged, so that all is sent again and nothing is deleted.
func lastSent[T any](copied metav1.Object) T {
	var state, zero T
	if utiljson.Unmarshal(sentJSON(copied), &state) != nil {
		return zero
	}
	return state
}

func wasSent[T any](state T, copied metav1.Object) bool {
	data, err := json.Marshal(state)
	return err == nil && bytes.Equal(data, sentJSON(copied))
}
