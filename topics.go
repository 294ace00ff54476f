// Package eepstream is the root of eep-stream, which delivers events from Kafka to webhooks.
//
// The command is in cmd/eep-stream. A Go program can run a processor (package processor), compile and match
// filters (filter), verify a request (delivery) and write a subscription (state).
package eepstream

import _ "embed"

//go:embed topics.yaml
var topicsYAML string

// TopicsYAML returns the text of topics.yaml, which declares the Kafka topics that eep-stream needs.
func TopicsYAML() string { return topicsYAML }
