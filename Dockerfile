ARG BUILD_IMAGE=golang:1.26

FROM --platform=$BUILDPLATFORM $BUILD_IMAGE AS build
ARG TARGETARCH
ARG VERSION
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY provider provider
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /farnode \
    -ldflags "-s -w -X github.com/farnode/farnode/provider/internal/version.release=$VERSION" ./cmd/farnode

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /farnode /farnode
USER 65532:65532
ENTRYPOINT ["/farnode"]
