// Peer is a server and a client for tests of the network, for what busybox cannot do. It uses only the standard library.
//
// With no arguments it serves, until SIGTERM:
//
//	8080  HTTP. / answers with $PEER_NAME or else the pod's name, /ready is a readiness probe, and /run runs a command
//	8443  HTTP/2 in TLS. It echoes a request's body as that arrives, and ends with a trailer, as gRPC does
//	7000  an echo, which says "end" once its client has closed for writing
//
// A command comes as arguments, or through /run. None tries anything twice, and each makes a new connection.
//
//	get ADDRESS...      prints what each HOST:PORT/PATH answers, in HTTP, with spaces between
//	post ADDRESS JSON   sends that, and prints the answer
//	stream HOST:PORT    exchanges messages in turn with a port 8443, in one request
//	transfer HOST:PORT  sends 4 MiB to an echo, closes for writing, and checks what comes back
//	abort HOST:PORT     resets a connection to an echo that is busy
//	hold ID HOST:PORT   opens a connection to an echo, and keeps it
//	ping ID             checks that connection
//	ready true|false    sets the answer of /ready, which starts as true
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	p := &peer{}
	if len(os.Args) > 1 {
		output, err := p.run(os.Args[1:])
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(output)
		return
	}
	stopped, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	p.serve()
	<-stopped.Done()
}
