FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -buildvcs=false -o /image/usr/bin/pawl \
      -ldflags "-s -w -X github.com/pawl-sql/pawl/internal/cli.releaseVersion=$VERSION" ./cmd/pawl \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
 && install -d -m 1777 /image/tmp /image/data

FROM scratch
COPY --from=build /image/ /
USER 65532:65532
# The embedded store is /data/.pawl.
WORKDIR /data
ENTRYPOINT ["/usr/bin/pawl"]
CMD ["--help"]
