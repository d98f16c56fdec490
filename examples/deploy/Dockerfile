# Build from the repository's root: docker build -f examples/deploy/Dockerfile .
FROM golang:1.26 AS build
ENV GOTOOLCHAIN=auto CGO_ENABLED=0
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN go build -trimpath -o /countersign ./cmd/countersign

FROM debian:trixie-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git openssh-client \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 countersign \
 && install -d -o countersign -m 0700 /var/lib/countersign
COPY --from=build /countersign /usr/local/bin/countersign
USER 10001
ENV COUNTERSIGN_HOME=/var/lib/countersign
ENTRYPOINT ["countersign"]
