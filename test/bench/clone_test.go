//go:build bench

package bench

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/farnode/farnode/test/sandbox"
)

// A clone needs its own of every mark that derives from a name or a UID. This file repeats those formats, which farnode
// keeps for running jobs. With a wrong one, farnode would write to the clones when it starts.
const (
	sentAnnotation     = "farnode.dev/sent"
	hostNameAnnotation = "farnode.dev/host-name"
	ownerLabel         = "farnode.dev/owner"
	sealedPrefix       = "sealed:"
	nonceSize          = 12
)

// cloneRunning turns the route's latest pod, which must be running, into n. They have the names that further submits
// would have given them, and go straight into each cluster's etcd. It stops farnode, and the caller restarts it.
func (w *route) cloneRunning(f *sandbox.Farnode, n int) {
	// It would take a host pod whose copy is still to come for a lost one.
	f.Stop()
	original := w.readOriginal(w.name(w.serial.Load()))
	hosts, copies := make([]*corev1.Pod, n-1), make([]*corev1.Pod, n-1)
	for i := range hosts {
		hosts[i], copies[i] = original.clone(w.name(w.serial.Add(1)))
	}
	var storing sync.WaitGroup
	storing.Go(func() { w.host.StorePods(w, hosts) })
	storing.Go(func() { w.remote.StorePods(w, copies) })
	storing.Wait()
	if w.Failed() {
		w.FailNow()
	}
}

// original is a running host pod and its copy. sent is what the copy's annotation holds under its seal.
type original struct {
	host, copied *corev1.Pod
	key          sealKey
	sent         []byte
}

func (w *route) readOriginal(name string) original {
	host, err := w.host.core.CoreV1().Pods(w.namespace).Get(w.ctx, name, metav1.GetOptions{})
	w.must(err)
	copied, err := w.remote.core.CoreV1().Pods(w.namespace).Get(w.ctx, name, metav1.GetOptions{})
	w.must(err)
	if host.Status.Phase != corev1.PodRunning {
		w.Fatalf("%s is %s, and only a running pod can be cloned", name, host.Status.Phase)
	}
	public, err := w.host.core.CoreV1().Namespaces().Get(w.ctx, metav1.NamespacePublic, metav1.GetOptions{})
	w.must(err)
	key := sealKey(public.UID)
	sent, err := key.open(host.UID, copied.Annotations[sentAnnotation])
	w.must(err)
	return original{host, copied, key, sent}
}

func (o original) clone(name string) (host, copied *corev1.Pod) {
	host, copied = o.host.DeepCopy(), o.copied.DeepCopy()
	host.UID, copied.UID = uuid.NewUUID(), uuid.NewUUID()
	host.Name, copied.Name = name, name
	// The host pod's record has both UIDs and the copy's name. The copy names its source.
	for _, annotations := range []map[string]string{host.Annotations, copied.Annotations} {
		for key, value := range annotations {
			value = strings.ReplaceAll(value, string(o.host.UID), string(host.UID))
			value = strings.ReplaceAll(value, string(o.copied.UID), string(copied.UID))
			annotations[key] = strings.ReplaceAll(value, strconv.Quote(o.host.Name), strconv.Quote(name))
		}
	}
	copied.Annotations[hostNameAnnotation] = name
	copied.Annotations[sentAnnotation] = o.key.seal(host.UID, o.sent)
	// A copy is one of its own owners.
	for i, owner := range copied.OwnerReferences {
		if owner.UID == o.copied.UID {
			copied.OwnerReferences[i].Name, copied.OwnerReferences[i].UID = name, copied.UID
		}
	}
	for i, entry := range copied.ManagedFields {
		if entry.Manager == creator(o.host, o.copied) {
			copied.ManagedFields[i].Manager = creator(host, copied)
		}
		entry.FieldsV1.SetRawString(strings.ReplaceAll(entry.FieldsV1.GetRawString(), string(o.copied.UID), string(copied.UID)))
	}
	return host, copied
}

// creator is the field manager under which farnode writes a copy.
func creator(host, copied *corev1.Pod) string {
	digest := sha256.Sum256([]byte(copied.Labels[ownerLabel] + "\x00" + copied.Name))
	return "farnode/" + hex.EncodeToString(digest[:6]) + "/" + host.Namespace + "/" + string(host.UID)
}

// sealKey encrypts sentAnnotation, for one host pod at a time.
type sealKey string

func (k sealKey) derive(pod types.UID, purpose string, data []byte) []byte {
	mac := hmac.New(sha256.New, []byte(k))
	fmt.Fprintf(mac, "%s\x00%s\x00%s", pod, purpose, data)
	return mac.Sum(nil)
}

func (k sealKey) gcm(pod types.UID) cipher.AEAD {
	block, _ := aes.NewCipher(k.derive(pod, "key", nil)) // A SHA-256 is an AES key.
	gcm, _ := cipher.NewGCM(block)                       // GCM takes any AES.
	return gcm
}

func (k sealKey) seal(pod types.UID, data []byte) string {
	nonce := k.derive(pod, "nonce", data)[:nonceSize:nonceSize]
	return sealedPrefix + base64.RawStdEncoding.EncodeToString(k.gcm(pod).Seal(nonce, nonce, data, nil))
}

func (k sealKey) open(pod types.UID, text string) ([]byte, error) {
	sealed, err := base64.RawStdEncoding.DecodeString(strings.TrimPrefix(text, sealedPrefix))
	if err != nil || len(sealed) < nonceSize {
		return nil, fmt.Errorf("%s is not sealed: %q", sentAnnotation, text)
	}
	return k.gcm(pod).Open(nil, sealed[:nonceSize], sealed[nonceSize:], nil)
}
