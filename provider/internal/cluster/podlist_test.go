package cluster

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

func encodedAs(t *testing.T, mediaType string, object runtime.Object) []byte {
	t.Helper()
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	data, err := runtime.Encode(scheme.Codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion), object)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func readAllPods(data []byte) (got corev1.PodList, err error) {
	page, err := readPodList(bufio.NewReader(bytes.NewReader(data)), func(pod runtime.Object) { got.Items = append(got.Items, *pod.(*corev1.Pod)) })
	if err == nil {
		got.ResourceVersion, got.Continue = page.GetResourceVersion(), page.GetContinue()
	}
	return got, err
}

func TestAListOfPodsReadsAsTheServerWroteIt(t *testing.T) {
	for _, mediaType := range []string{runtime.ContentTypeProtobuf, runtime.ContentTypeJSON} {
		for _, pods := range [][]corev1.Pod{nil, {*podOfTeam(1, 1), *podAt("a/short:x:5"), *podOfTeam(2, 2)}} {
			want := corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "next"}, Items: pods}
			got, err := readAllPods(encodedAs(t, mediaType, &want))
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%d pods in %s: %v %s", len(pods), mediaType, err, diff)
			}
		}
	}
}

// A list that passed for whole would have the missing pods taken for deleted.
func TestAListThatBreaksOffAnywhereIsAnError(t *testing.T) {
	list := &corev1.PodList{Items: []corev1.Pod{*podAt("a/one:x:5"), *podAt("a/two:y:6")}}
	data := encodedAs(t, runtime.ContentTypeProtobuf, list)
	for length := range data {
		if got, err := readAllPods(data[:length]); err == nil && len(got.Items) != len(list.Items) {
			t.Errorf("the first %d bytes of %d read as a list of %d pods", length, len(data), len(got.Items))
		}
	}
}
