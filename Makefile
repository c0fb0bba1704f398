# Only Go, git and make are needed. A test that drives another program is skipped without it.

BINARY := $(CURDIR)/bin/sluice
NATS_SERVER := $(CURDIR)/bin/nats-server
AGENTS := $(CURDIR)/bin/agents

# The release that this tree must stay compatible with. See docs/compatibility.md.
RELEASE := 67355ee000b9ef8cf1db5d72a6d61e2ec390534a
RELEASE_DIR := $(CURDIR)/bin/release/$(RELEASE)

# Tests spend most of their time waiting for processes, so more of them run at once than there are cores.
TEST := SLUICE_RELEASE=$(RELEASE_DIR) NATS_SERVER_BINARY=$(NATS_SERVER) go test -count=1 -p 3 -parallel 6
KEEP_LOGS := sh internal/lab/testbed/keep-logs.sh $(CURDIR)/bin env

.PHONY: build run test race lint apicheck bench chaos agents dist nats-server release fixture clean

build:
	CGO_ENABLED=0 go build -o $(BINARY) ./cmd/sluice

run: build
	$(BINARY) serve $(ARGS)

test: build nats-server release
	$(KEEP_LOGS) SLUICE_BINARY=$(BINARY) $(TEST) $(ARGS) ./...

race: nats-server release
	go build -race -o $(BINARY)-race ./cmd/sluice
	$(KEEP_LOGS) SLUICE_BINARY=$(BINARY)-race $(TEST) -race -p 1 -timeout 30m $(ARGS) ./...

lint: apicheck
	go vet ./...
	golangci-lint run ./...

apicheck: $(RELEASE_DIR)/src
	go run ./internal/lab/apicheck $< .

bench: build $(RELEASE_DIR)/sluice
	SLUICE_RELEASE=$(RELEASE_DIR) SLUICE_BINARY=$(BINARY) go run ./internal/lab/bench $(ARGS)

chaos: build nats-server
	SLUICE_BINARY=$(BINARY) NATS_SERVER_BINARY=$(NATS_SERVER) go run ./internal/lab/chaos $(ARGS)

# The real coding agents run in a network namespace that has only loopback. This needs Linux, npm and iproute2.
agents: build
	npm install --silent --no-save --prefix $(AGENTS) @anthropic-ai/claude-code @openai/codex
	go test -c -o $(AGENTS)/agents.test ./internal/lab/e2e/agents
	SLUICE_BINARY=$(BINARY) SLUICE_AGENTS=$(AGENTS)/node_modules/.bin \
		unshare --net --map-root-user sh -c 'ip link set lo up && exec "$$0" -test.v $(ARGS)' $(AGENTS)/agents.test

dist:
	go run ./internal/lab/dist $(ARGS)

nats-server:
	CGO_ENABLED=0 go build -o $(NATS_SERVER) github.com/nats-io/nats-server/v2

release: $(RELEASE_DIR)/sluice $(RELEASE_DIR)/cluster.test

# The folder gets its name last, so that an interrupted run leaves no half of a tree behind.
$(RELEASE_DIR)/src:
	@git cat-file -e $(RELEASE) || { echo "The release $(RELEASE) is not in this clone: fetch the whole history." >&2; exit 1; }
	rm -rf $@.part && mkdir -p $@.part
	git archive -o $@.tar $(RELEASE)
	tar -xf $@.tar -C $@.part && rm $@.tar
	mv $@.part $@

$(RELEASE_DIR)/sluice: | $(RELEASE_DIR)/src
	CGO_ENABLED=0 go -C $| build -buildvcs=false -o $@ ./cmd/sluice

# The release's own cluster tests, which can be run against any binary.
$(RELEASE_DIR)/cluster.test: | $(RELEASE_DIR)/src
	CGO_ENABLED=0 go -C $| test -c -vet=off -o $@ ./internal/e2e/cluster

fixture: $(RELEASE_DIR)/sluice
	SLUICE_BINARY=$< go run ./internal/lab/fixture/write internal/lab/e2e/release/testdata/$(shell printf %.7s $(RELEASE)).zip

clean:
	rm -rf bin dist
