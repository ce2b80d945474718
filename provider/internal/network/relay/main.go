package relay

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/farnode/farnode/provider/internal/network/tunnel"
	"github.com/farnode/farnode/provider/internal/version"
)

const probeTimeout = 5 * time.Second

// Main runs a relay on the ports that its pod declares, until StopDelay after ctx ends.
func Main(ctx context.Context, log logrus.FieldLogger) error {
	tunnels, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(tunnel.Port)))
	if err != nil {
		return fmt.Errorf("the relay cannot take tunnels: %w", err)
	}
	defer tunnels.Close()
	probes, err := net.Listen("tcp", ":"+strconv.Itoa(tunnel.HealthPort))
	if err != nil {
		return fmt.Errorf("the relay cannot answer probes: %w", err)
	}
	relay := New(Options{Tunnels: tunnels, Log: log})
	server := &http.Server{Handler: relay, ReadHeaderTimeout: probeTimeout, IdleTimeout: probeTimeout}
	defer server.Close()
	go server.Serve(probes) //nolint:errcheck // A relay that cannot answer is not Ready, which says enough.

	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(StopDelay, stop) })
	log.WithField("version", version.String()).Info("the relay waits for farnode's tunnel")
	relay.Run(serving)
	return nil
}
