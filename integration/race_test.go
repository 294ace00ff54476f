//go:build race

package integration

// Under go test -race the binary gets the race detector too, and a race in its log fails the test.
var buildFlags = []string{"-race"}
