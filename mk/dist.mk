# Installing and packaging. Every binary is static and carries its version.

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST_DIR ?= dist

release_flags = -trimpath -ldflags '-s -w -X github.com/eep-stream/eep-stream/internal/cli.version=$(VERSION)'
release_documents = $(wildcard README.md LICENSE* docs deploy topics.yaml)

.PHONY: install dist

install: ## Install eep-stream in Go's bin folder, or in PREFIX/bin
	CGO_ENABLED=0 $(if $(PREFIX),GOBIN='$(abspath $(DESTDIR)$(PREFIX))/bin') go install $(release_flags) ./cmd/eep-stream

dist: ## Write an archive for each of PLATFORMS, and SHA256SUMS, to dist/
	mkdir -p '$(DIST_DIR)'
	rm -f '$(DIST_DIR)'/eep-stream_*.tar.gz '$(DIST_DIR)/SHA256SUMS'
	set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=eep-stream_$(or $(VERSION),devel)_$${os}_$${arch}; \
		echo "building $$name"; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build $(release_flags) -o "$$stage/$$name/eep-stream" ./cmd/eep-stream; \
		cp -R $(release_documents) "$$stage/$$name/"; \
		COPYFILE_DISABLE=1 tar -czf '$(DIST_DIR)'/"$$name.tar.gz" -C "$$stage" "$$name"; \
	done
	cd '$(DIST_DIR)' && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) eep-stream_*.tar.gz > SHA256SUMS
