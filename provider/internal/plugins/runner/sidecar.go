package runner

import (
	"context"
	"fmt"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/farnode/farnode/provider/internal/plugins/protocol"
)

// sidecar is a plugin behind gRPC.
type sidecar struct {
	address    string
	connection *grpc.ClientConn
}

func openSidecar(address string) (transport, error) {
	network, location, err := protocol.Endpoint(address)
	if err != nil {
		return nil, err
	}
	// By default gRPC would take up to two minutes to find a restarted sidecar.
	retry := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 2, MaxDelay: time.Second}
	connection, err := grpc.NewClient("passthrough:///localhost",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return (&net.Dialer{}).DialContext(ctx, network, location)
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: 20 * time.Second}))
	return sidecar{address, connection}, err
}

func (s sidecar) exchange(ctx context.Context, request []byte) ([]byte, error) {
	var answer wrapperspb.BytesValue
	err := s.connection.Invoke(ctx, "/"+protocol.Service+"/"+protocol.Method, wrapperspb.Bytes(request), &answer)
	if deadline, _ := ctx.Deadline(); err != nil && !time.Now().Before(deadline) {
		// The server has the deadline too, and may act on it first.
		return nil, context.DeadlineExceeded
	}
	switch result := status.Convert(err); result.Code() {
	case codes.OK:
		return answer.GetValue(), nil
	case codes.Unavailable:
		return nil, fmt.Errorf("its sidecar at %s is unavailable: %s", s.address, result.Message())
	default:
		return nil, fmt.Errorf("its sidecar at %s: %s: %s", s.address, result.Code(), result.Message())
	}
}

func (s sidecar) close() { _ = s.connection.Close() }
