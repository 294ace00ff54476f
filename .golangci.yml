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
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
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
