package sandbox

import (
	"bytes"
	"net"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
)

// FromAfar returns a kubeconfig with which every byte between the user and the API server takes
// this long, in each direction. Unlike Link.Delay it holds replies and watch events too.
func (c *Cluster) FromAfar(t T, user *User, delay time.Duration) (kubeconfig string) {
	t.Helper()
	return c.relayed(t, user, func(client, server net.Conn) {
		go carry(server, client, delay)
		go carry(client, server, delay)
	})
}

// relayed returns a kubeconfig whose connections go to join, which passes their bytes on in the background.
func (c *Cluster) relayed(t T, user *User, join func(client, server net.Conn)) (kubeconfig string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", strings.TrimPrefix(c.Server, "https://"))
			if err != nil {
				_ = client.Close()
				continue
			}
			join(client, server)
		}
	}()

	file, err := clientcmd.LoadFromFile(user.Kubeconfig)
	check(t, err)
	file.Clusters[c.Name].Server, file.Clusters[c.Name].TLSServerName = "https://"+listener.Addr().String(), c.Address
	kubeconfig = filepath.Join(c.sandbox.tempDir(t), "kubeconfig")
	check(t, clientcmd.WriteToFile(*file, kubeconfig))
	return kubeconfig
}

// carry goes on reading while earlier bytes are on their way, as a long cable does.
func carry(to, from net.Conn, delay time.Duration) {
	type parcel struct {
		due  time.Time
		data []byte
	}
	cable := make(chan parcel, 1<<14)
	go func() {
		defer close(cable)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			cable <- parcel{time.Now().Add(delay), bytes.Clone(buffer[:n])}
		}
	}()
	for p := range cable {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			_ = from.Close()
		}
	}
	_ = to.Close()
}
