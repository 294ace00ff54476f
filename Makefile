# The race detector needs cgo, and so a C compiler. `make test RACE=` goes without.
RACE ?= $(shell [ "$$(go env CGO_ENABLED)" = 1 ] && command -v $$(go env CC) >/dev/null && echo -race)
CHAOS_TIME ?= 2m
GOLANGCI_LINT ?= golangci-lint
# The linter's cache remembers findings by the path of the checkout that made them. Shared with a checkout that
# is gone, it reports that one's files and cannot read their nolint comments.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache
# Many tests wait more than they compute, so one more package runs at once than there are cores.
TEST_JOBS ?= $(shell echo $$(($$(getconf _NPROCESSORS_ONLN) + 1)))

.PHONY: build test test-long test-kafka test-browser chaos lint vet

build:
	go build -o bin/eep-stream ./cmd/eep-stream

# -count=1 because Go's test cache cannot see that the integration tests depend on the binary's source.
# The race detector would sleep for a second as each package's tests end. The simulation goes without the
# detector: it has one goroutine, and would take many times as long.
test:
	GORACE="atexit_sleep_ms=0 $$GORACE" go test $(RACE) -short -p=$(TEST_JOBS) -count=1 -timeout=20m $(TEST_FLAGS) \
		$$(go list ./... | grep -v '/simulation$$')
	go test -count=1 $(TEST_FLAGS) ./processor/internal/simulation

# Every test at its full size, and all under the race detector.
test-long:
	go test $(RACE) -count=1 -timeout=20m $(TEST_FLAGS) ./...

test-kafka:
	go test -tags=containers -count=1 -timeout=30m $(TEST_FLAGS) ./integration -kafka

# Needs Chromium on PATH. With EEP_SCREENSHOTS=DIR it saves a picture of every screen there.
test-browser:
	$(if $(EEP_SCREENSHOTS),EEP_SCREENSHOTS="$(abspath $(EEP_SCREENSHOTS))") \
		go test -tags=browser -count=1 -timeout=20m $(TEST_FLAGS) ./integration/browser

chaos:
	go run ./integration/chaos -time=$(CHAOS_TIME) -released=$(RELEASED) $(CHAOS_FLAGS)

lint:
	$(GOLANGCI_LINT) run ./...
	$(GOLANGCI_LINT) run --build-tags=browser,containers,race ./integration/... ./internal/testbed/...

vet:
	go vet ./...
	go vet -tags=browser,containers ./integration/... ./internal/testbed/...

include $(wildcard mk/*.mk)
