package sandbox

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/farnode/farnode/test/player"
)

// putsAtOnce is within etcd's limits on a transaction, of 128 operations and 1.5 MiB, for pods of up to 15 KiB.
const putsAtOnce = 100

// StorePods writes pods straight into a ControlPlane's etcd, and returns when the API server's cache has them.
// Nothing admits, defaults or validates them, so each must be whole, as one that was read from the API server is.
func (c *Cluster) StorePods(t T, pods []*corev1.Pod) {
	t.Helper()
	client, address := c.etcdClient(t)
	defer client.CloseIdleConnections()
	for some := range slices.Chunk(pods, putsAtOnce) {
		transaction, err := putPods(some)
		check(t, err)
		check(t, callGRPC(client, address+"/etcdserverpb.KV/Txn", transaction))
	}
	last := pods[len(pods)-1]
	Eventually(t, func() error {
		_, err := c.Client.CoreV1().Pods(last.Namespace).Get(t.Context(), last.Name, metav1.GetOptions{ResourceVersion: "0"})
		return err
	})
}

// etcdClient reaches etcd, which listens only on the loopback of the cluster's own network.
func (c *Cluster) etcdClient(t T) (client *http.Client, address string) {
	t.Helper()
	etcd, transport := c.daemonNamed("etcd"), &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	if c.machine != nil {
		inside := player.Process(c.pidOf(t, etcd))
		transport.DialContext = func(_ context.Context, _, address string) (net.Conn, error) { return inside.Dial(address, Timeout) }
	}
	for _, arg := range etcd.cmd.Args {
		if url, found := strings.CutPrefix(arg, "--listen-client-urls="); found {
			address = url
		}
	}
	return &http.Client{Transport: transport, Timeout: Timeout}, address
}

// putPods returns a TxnRequest of etcd's API, with the keys and the encoding that an API server uses.
// Three fields are not worth etcd's client and all its dependencies, and its JSON gateway is much slower.
func putPods(pods []*corev1.Pod) (transaction []byte, err error) {
	const successField, putField, keyField, valueField = 2, 2, 1, 2
	encoder := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	for _, pod := range pods {
		stored := *pod
		stored.TypeMeta, stored.ResourceVersion = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ""
		value, err := runtime.Encode(encoder, &stored)
		if err != nil {
			return nil, err
		}
		put := appendField(nil, keyField, []byte("/registry/pods/"+pod.Namespace+"/"+pod.Name))
		put = appendField(put, valueField, value)
		transaction = appendField(transaction, successField, appendField(nil, putField, put))
	}
	return transaction, nil
}

// appendField adds bytes, or a message, to a protobuf message.
func appendField(message []byte, number byte, value []byte) []byte {
	const hasLength = 2
	return append(binary.AppendUvarint(append(message, number<<3|hasLength), uint64(len(value))), value...)
}

func callGRPC(client *http.Client, url string, message []byte) error {
	const uncompressed = 0
	frame := append(binary.BigEndian.AppendUint32([]byte{uncompressed}, uint32(len(message))), message...)
	response, err := client.Post(url, "application/grpc", bytes.NewReader(frame))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return err
	}
	if response.Trailer.Get("Grpc-Status") != "0" {
		return fmt.Errorf("%s answers %s: %v %v", url, response.Status, response.Header, response.Trailer)
	}
	return nil
}
