# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM golang:1.27.3 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -tags disable_grpc_modules -ldflags '-s -w' -o /belay ./cmd/belay

# Alpine brings certificate authorities, and a wget for health checks.
FROM alpine:3.22
COPY --from=build /belay /usr/local/bin/belay
USER 65532:65532
ENV HOME=/tmp
EXPOSE 8080
ENTRYPOINT ["belay"]
CMD ["worker", "--listen", ":8080"]
