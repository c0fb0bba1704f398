# Only Go and make are needed. A test that drives another program is skipped without it.

BINARY := $(CURDIR)/bin/sluice
NATS_SERVER := $(CURDIR)/bin/nats-server

# Tests spend most of their time waiting for processes, so more of them run at once than there are cores.
TEST := NATS_SERVER_BINARY=$(NATS_SERVER) go test -count=1 -p 3 -parallel 6

.PHONY: build run test race lint bench chaos dist nats-server clean

build:
	CGO_ENABLED=0 go build -o $(BINARY) ./cmd/sluice

run: build
	$(BINARY) serve $(ARGS)

test: build nats-server
	SLUICE_BINARY=$(BINARY) $(TEST) $(ARGS) ./...

race: nats-server
	go build -race -o $(BINARY)-race ./cmd/sluice
	SLUICE_BINARY=$(BINARY)-race $(TEST) -race -p 1 -timeout 30m $(ARGS) ./...

lint:
	go vet ./...
	golangci-lint run ./...

bench: build
	SLUICE_BINARY=$(BINARY) go run ./internal/lab/bench $(ARGS)

chaos: build nats-server
	SLUICE_BINARY=$(BINARY) NATS_SERVER_BINARY=$(NATS_SERVER) go run ./internal/lab/chaos $(ARGS)

dist:
	go run ./internal/lab/dist $(ARGS)

nats-server:
	CGO_ENABLED=0 go build -o $(NATS_SERVER) github.com/nats-io/nats-server/v2

clean:
	rm -rf bin dist
