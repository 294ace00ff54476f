version: "2"

run:
  tests: true
  allow-parallel-runners: true
  timeout: 20m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        # The state machines, and every internal package that they may use, do no I/O.
        pure:
          list-mode: strict
          files:
            - "**/processor/internal/{lane,partition,registrar,bufferpool,pacing}/*.go"
            - "**/internal/state/{table,scope,seal,checkpoint,statusrecord,request,format,stall,warning}/*.go"
            - "**/internal/delivery/{outbound,retry,guard}/*.go"
            - "**/internal/{slab,shape,text/jsonscan,kafka/fetched}/*.go"
            - "**/{filter,event}/*.go"
            - "!$test"
          allow:
            - $gostd
            - golang.org/x/crypto/chacha20poly1305
            - golang.org/x/net/idna
            - golang.org/x/sys/cpu
            - github.com/eep-stream/eep-stream/filter$
            - github.com/eep-stream/eep-stream/event$
            - github.com/eep-stream/eep-stream/state$
            - github.com/eep-stream/eep-stream/internal/slab
            - github.com/eep-stream/eep-stream/internal/shape
            - github.com/eep-stream/eep-stream/internal/text/jsonscan
            - github.com/eep-stream/eep-stream/internal/kafka/fetched
            - github.com/eep-stream/eep-stream/internal/delivery/outbound
            - github.com/eep-stream/eep-stream/internal/delivery/retry
            - github.com/eep-stream/eep-stream/internal/delivery/guard
            - github.com/eep-stream/eep-stream/internal/state/table
            - github.com/eep-stream/eep-stream/internal/state/scope
            - github.com/eep-stream/eep-stream/internal/state/seal
            - github.com/eep-stream/eep-stream/internal/state/checkpoint
            - github.com/eep-stream/eep-stream/internal/state/statusrecord
            - github.com/eep-stream/eep-stream/internal/state/request
            - github.com/eep-stream/eep-stream/internal/state/format
            - github.com/eep-stream/eep-stream/internal/state/stall
            - github.com/eep-stream/eep-stream/internal/state/warning
            - github.com/eep-stream/eep-stream/processor/internal/lane
            - github.com/eep-stream/eep-stream/processor/internal/bufferpool
            - github.com/eep-stream/eep-stream/processor/internal/pacing
          deny:
            - {pkg: net$, desc: this package does no I/O}
            - {pkg: net/http, desc: this package does no I/O}
            - {pkg: os, desc: this package does no I/O}
            - {pkg: syscall, desc: this package does no I/O}
            - {pkg: log, desc: this package does no I/O}
        # Each layer may import only those that it lists, which all lie below it.
        text:
          list-mode: lax
          files: ["**/internal/text/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/internal/slab
            - github.com/eep-stream/eep-stream/internal/text/
        kafka:
          list-mode: lax
          files: ["**/internal/kafka/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/event$
            - github.com/eep-stream/eep-stream/internal/text/
            - github.com/eep-stream/eep-stream/internal/kafka/
        delivery:
          list-mode: lax
          files: ["**/internal/delivery/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/event$
            - github.com/eep-stream/eep-stream/state$
            - github.com/eep-stream/eep-stream/internal/text/
            - github.com/eep-stream/eep-stream/internal/kafka/
            - github.com/eep-stream/eep-stream/internal/delivery/
            - github.com/eep-stream/eep-stream/internal/shape
        state:
          list-mode: lax
          files: ["**/internal/state/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/event$
            - github.com/eep-stream/eep-stream/filter$
            - github.com/eep-stream/eep-stream/state$
            - github.com/eep-stream/eep-stream/internal/text/jsonscan
            - github.com/eep-stream/eep-stream/internal/kafka/
            - github.com/eep-stream/eep-stream/internal/delivery/outbound
            - github.com/eep-stream/eep-stream/internal/delivery/guard
            - github.com/eep-stream/eep-stream/internal/state/
            - github.com/eep-stream/eep-stream/internal/shape
        processor:
          list-mode: lax
          files: ["**/processor/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/event$
            - github.com/eep-stream/eep-stream/filter$
            - github.com/eep-stream/eep-stream/state$
            - github.com/eep-stream/eep-stream/internal/kafka/
            - github.com/eep-stream/eep-stream/internal/delivery/
            - github.com/eep-stream/eep-stream/internal/state/
            - github.com/eep-stream/eep-stream/processor/internal/
            - github.com/eep-stream/eep-stream/internal/shape
        history:
          list-mode: lax
          files: ["**/internal/history/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/event$
            - github.com/eep-stream/eep-stream/filter$
            - github.com/eep-stream/eep-stream/internal/shape
            - github.com/eep-stream/eep-stream/internal/text/
            - github.com/eep-stream/eep-stream/internal/kafka/
            - github.com/eep-stream/eep-stream/internal/state/
        trace:
          list-mode: lax
          files: ["**/internal/trace/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/state$
            - github.com/eep-stream/eep-stream/internal/text/
            - github.com/eep-stream/eep-stream/internal/delivery/deliverylog
            - github.com/eep-stream/eep-stream/internal/state/checkpoint
            - github.com/eep-stream/eep-stream/internal/state/statusrecord
        manage:
          list-mode: lax
          files: ["**/internal/manage/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/event$
            - github.com/eep-stream/eep-stream/filter$
            - github.com/eep-stream/eep-stream/state$
            - github.com/eep-stream/eep-stream/internal/text/
            - github.com/eep-stream/eep-stream/internal/kafka/
            - github.com/eep-stream/eep-stream/internal/delivery/deadletter
            - github.com/eep-stream/eep-stream/internal/delivery/deliverylog
            - github.com/eep-stream/eep-stream/internal/state/
            - github.com/eep-stream/eep-stream/internal/shape
            - github.com/eep-stream/eep-stream/internal/history
            - github.com/eep-stream/eep-stream/internal/trace
        api:
          list-mode: lax
          files: ["**/internal/api/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/state$
            - github.com/eep-stream/eep-stream/internal/manage
            - github.com/eep-stream/eep-stream/internal/text/
            - github.com/eep-stream/eep-stream/internal/console
        console:
          list-mode: lax
          files: ["**/internal/console/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/state$
            - github.com/eep-stream/eep-stream/filter$
            - github.com/eep-stream/eep-stream/internal/manage
            - github.com/eep-stream/eep-stream/internal/text/
        server:
          list-mode: lax
          files: ["**/internal/server/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/processor$
            - github.com/eep-stream/eep-stream/internal/api
            - github.com/eep-stream/eep-stream/internal/manage
            - github.com/eep-stream/eep-stream/internal/state/store
            - github.com/eep-stream/eep-stream/internal/kafka/kafkaconn
        dev:
          list-mode: lax
          files: ["**/internal/dev/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/delivery$
            - github.com/eep-stream/eep-stream/filter$
            - github.com/eep-stream/eep-stream/state$
            - github.com/eep-stream/eep-stream/internal/kafka/
            - github.com/eep-stream/eep-stream/internal/state/
            - github.com/eep-stream/eep-stream/internal/manage
            - github.com/eep-stream/eep-stream/internal/server
        cli:
          list-mode: lax
          files: ["**/internal/cli/**", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/, desc: "see the layout in docs/architecture.md"}]
          allow:
            - github.com/eep-stream/eep-stream/event$
            - github.com/eep-stream/eep-stream/filter$
            - github.com/eep-stream/eep-stream/state$
            - github.com/eep-stream/eep-stream/delivery$
            - github.com/eep-stream/eep-stream/processor$
            - github.com/eep-stream/eep-stream/internal/text/
            - github.com/eep-stream/eep-stream/internal/kafka/kafkaconn
            - github.com/eep-stream/eep-stream/internal/kafka/topics
            - github.com/eep-stream/eep-stream/internal/state/seal
            - github.com/eep-stream/eep-stream/internal/state/store
            - github.com/eep-stream/eep-stream/internal/manage
            - github.com/eep-stream/eep-stream/internal/server
            - github.com/eep-stream/eep-stream/internal/dev/
            - github.com/eep-stream/eep-stream/internal/shape
        # Test events and redrives are subject to every limit of the sender.
        sending:
          files: ["**/processor/internal/ondemand/*.go", "!$test"]
          deny: [{pkg: github.com/eep-stream/eep-stream/internal/delivery/webhook, desc: send through the sender}]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      # Errors from Close, from printing and from removing a temporary file.
      - std-error-handling
    rules:
      # Public packages must document what they export; internal ones comment what needs a reason.
      - path: (^|/)internal/
        linters: [revive]
        text: "^exported: exported .* should have comment"

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
