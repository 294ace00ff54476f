// Package integration tests the built binary from outside: records in, requests out.
//
// The same tests run on the embedded broker and, with -kafka, on Apache Kafka. See docs/testing.md.
package integration
