// Package sidecar serves a plugin over gRPC, from a container in farnode's pod. This is the form
// for a plugin that must call other systems. plugin.proto has the service, for other languages.
package sidecar

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/farnode/farnode/provider/internal/plugins/protocol"
	"github.com/farnode/farnode/provider/plugin"
)

// Serve answers farnode at localhost:PORT or unix:///PATH until ctx ends.
func Serve(ctx context.Context, address string, p plugin.Plugin) error {
	network, location, err := protocol.Endpoint(address)
	if err != nil {
		return err
	}
	if network == "unix" {
		removeIfStale(location)
	}
	listener, err := net.Listen(network, location)
	if err != nil {
		return err
	}
	// A request holds the workload twice.
	server := grpc.NewServer(grpc.MaxRecvMsgSize(3 * protocol.MaxSize))
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: protocol.Service,
		Methods:     []grpc.MethodDesc{{MethodName: protocol.Method, Handler: handler(p)}},
		Metadata:    "plugin.proto",
	}, nil)
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func handler(p plugin.Plugin) grpc.MethodHandler {
	return func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		var request wrapperspb.BytesValue
		if err := decode(&request); err != nil {
			return nil, err
		}
		return wrapperspb.Bytes(protocol.Serve(ctx, p, request.GetValue())), nil
	}
}

// removeIfStale removes the socket that a killed container left in the pod's volume.
func removeIfStale(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	connection, err := net.Dial("unix", path)
	if err == nil {
		_ = connection.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}
