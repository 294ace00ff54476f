# An example (see docs/not-tested.md).
#
#   docker build -t eep-stream --build-arg VERSION="$(git describe --tags --always)" .
#   docker run -p 8080:8080 -e EEP_BROKERS=kafka:9092 eep-stream

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/eep-stream/eep-stream/internal/cli.version=$VERSION" \
    -o /eep-stream ./cmd/eep-stream

FROM scratch
# The CA certificates for verifying subscribers' TLS certificates.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /eep-stream /eep-stream
USER 65532:65532
ENV EEP_ADMIN_LISTEN=:8080 EEP_LOG_FORMAT=json
EXPOSE 8080
ENTRYPOINT ["/eep-stream"]
CMD ["run"]
