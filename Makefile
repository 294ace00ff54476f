# The race detector needs cgo, and so a C compiler. `make test RACE=` goes without.
RACE ?= $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v $$(go env CC) >/dev/null && echo -race)
CHAOS_TIME ?= 2m
GOLANGCI_LINT ?= golangci-lint

.PHONY: build test test-kafka chaos lint vet

build:
	go build -o bin/eep-stream ./cmd/eep-stream

# -count=1 because Go's test cache cannot see that the integration tests depend on the binary's source.
test:
	go test $(RACE) -count=1 -timeout=20m $(TEST_FLAGS) ./...

test-kafka:
	go test -tags=containers -count=1 -timeout=30m $(TEST_FLAGS) ./integration -kafka

chaos:
	go run ./integration/chaos -time=$(CHAOS_TIME) $(CHAOS_FLAGS)

lint:
	$(GOLANGCI_LINT) run ./...
	$(GOLANGCI_LINT) run --build-tags=containers,race ./integration/... ./internal/testbed/...

vet:
	go vet ./...
	go vet -tags=containers ./integration/... ./internal/testbed/...

include $(wildcard mk/*.mk)
