// Command sidecar is the billing plugin as a gRPC server. billing.yaml tells farnode where it is.
package main

import (
	"context"
	"flag"
	"log"

	"example.com/farnode-plugins/billing"

	"github.com/farnode/farnode/provider/plugin/sidecar"
)

func main() {
	address := flag.String("address", "localhost:7070", "localhost:PORT or unix:///PATH")
	flag.Parse()
	log.Fatal(sidecar.Serve(context.Background(), *address, billing.Plugin{}))
}
