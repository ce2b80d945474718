package export

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"strings"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// grpcReceiver speaks OTLP/gRPC.
type grpcReceiver struct {
	connection *grpc.ClientConn
	headers    metadata.MD
}

func newGRPCReceiver(endpoint *url.URL, secure *tls.Config, headers map[string]string) (receiver, error) {
	security, port := insecure.NewCredentials(), "80"
	if endpoint.Scheme == "https" {
		security, port = credentials.NewTLS(secure), "443"
	}
	// passthrough leaves the name to the dialer, as HTTP does. gRPC's own resolver would also take settings from DNS.
	connection, err := grpc.NewClient("passthrough:///"+net.JoinHostPort(endpoint.Hostname(), cmp.Or(endpoint.Port(), port)),
		grpc.WithTransportCredentials(security), grpc.WithUserAgent(userAgent()), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxRequest)))
	if err != nil {
		return nil, err
	}
	return &grpcReceiver{connection, metadata.New(headers)}, nil
}

func (g *grpcReceiver) close() { _ = g.connection.Close() }

func (g *grpcReceiver) export(ctx context.Context, message *collectorpb.ExportLogsServiceRequest) (*collectorpb.ExportLogsPartialSuccess, error) {
	response, err := collectorpb.NewLogsServiceClient(g.connection).Export(metadata.NewOutgoingContext(ctx, g.headers), message)
	if err != nil {
		return nil, grpcFailure(status.Convert(err))
	}
	return response.PartialSuccess, nil
}

func grpcFailure(s *status.Status) *failure {
	f, detail := &failure{speaksOTLP: true}, s.Message()
	for _, d := range s.Details() {
		if retry, ok := d.(*errdetails.RetryInfo); ok {
			f.retryAfter = retry.GetRetryDelay().AsDuration()
		}
	}
	switch s.Code() {
	case codes.Unauthenticated, codes.PermissionDenied:
		detail = credentialsHint
	case codes.InvalidArgument:
		f.cause = refusedContent
	case codes.Internal, codes.Unknown:
		f.cause = internalError
	case codes.ResourceExhausted:
		// Only its words tell gRPC's limit on a message from a limit on the rate.
		if strings.Contains(detail, "larger than max") {
			f.cause = tooLarge
		}
	}
	f.message = s.Code().String() + ": " + detail
	return f
}
