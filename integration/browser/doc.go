// Package browser holds the tests that drive the console in Chromium, through the built binary.
// They need the build tag "browser": run them with `make test-browser`.
package browser
