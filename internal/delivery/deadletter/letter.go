// Package deadletter writes and reads the records of the dead-letters topic.
package deadletter

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/kafka/fetched"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

// These headers follow the original's. The code comes first, and so marks where they start.
const (
	headerCode         = "eep-code"
	headerReason       = "eep-reason"
	headerTopic        = "eep-topic"
	headerPartition    = "eep-partition"
	headerOffset       = "eep-offset"
	headerTimestamp    = "eep-timestamp"
	headerSubscription = "eep-subscription"
	headerTruncated    = "eep-truncated"
)

const (
	maxReasonBytes = 1024
	// A reader takes only so many headers, and the added ones must be among them.
	mostOriginalHeaders = fetched.MostHeaders - 16
)

// Stored is a letter as read back from the topic. Its Record has the original's place and headers.
type Stored struct {
	outbound.DeadLetter
	// Truncated says that the original was too large for the topic, or to be held, and was cut.
	Truncated bool
}

// Parse reads a record of the dead-letters topic. The result aliases r.
func Parse(r *event.Record) (Stored, error) {
	start := addedHeadersStart(r.Headers)
	if start < 0 {
		return Stored{}, fmt.Errorf("the record at %s/%d offset %d is no dead letter: it has no %s header", r.Topic, r.Partition, r.Offset, headerCode)
	}
	added := map[string]string{}
	for _, h := range r.Headers[start:] {
		added[h.Key] = string(h.Value)
	}
	partition, partitionErr := strconv.ParseInt(added[headerPartition], 10, 32)
	offset, offsetErr := strconv.ParseInt(added[headerOffset], 10, 64)
	if partitionErr != nil || offsetErr != nil {
		return Stored{}, fmt.Errorf("the record at %s/%d offset %d is no dead letter: its %s or %s header is no number",
			r.Topic, r.Partition, r.Offset, headerPartition, headerOffset)
	}
	original := event.Record{Topic: added[headerTopic], Partition: int32(partition), Offset: offset, Key: r.Key, Value: r.Value}
	if millis, err := strconv.ParseInt(added[headerTimestamp], 10, 64); err == nil {
		original.Time = time.UnixMilli(millis)
	}
	original.Headers = append(original.Headers, r.Headers[:start]...)
	_, truncated := added[headerTruncated]
	truncated = truncated || slices.ContainsFunc(original.Headers, func(h event.Header) bool { return h.Key == logio.CutHeader })
	return Stored{
		DeadLetter: outbound.DeadLetter{Record: original, Code: added[headerCode], Reason: added[headerReason], Subscription: added[headerSubscription]},
		Truncated:  truncated,
	}, nil
}

// addedHeadersStart looks from the end, because the original may itself have been a dead letter.
func addedHeadersStart[Header event.Header | kgo.RecordHeader](headers []Header) int {
	for i, h := range slices.Backward(headers) {
		if event.Header(h).Key == headerCode {
			return i
		}
	}
	return -1
}

// recordOf copies the letter. It leaves the timestamp to the producer, so that retention counts from now.
func recordOf(l outbound.DeadLetter) *kgo.Record {
	original := l.Record
	r := &kgo.Record{Key: bytes.Clone(original.Key), Value: bytes.Clone(original.Value)}
	for _, h := range original.Headers[:min(len(original.Headers), mostOriginalHeaders)] {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)})
	}
	addHeader(r, headerCode, l.Code)
	addHeader(r, headerReason, printable(l.Reason))
	addHeader(r, headerTopic, original.Topic)
	addHeader(r, headerPartition, strconv.Itoa(int(original.Partition)))
	addHeader(r, headerOffset, strconv.FormatInt(original.Offset, 10))
	if !original.Time.IsZero() {
		addHeader(r, headerTimestamp, strconv.FormatInt(original.Time.UnixMilli(), 10))
	}
	if l.Subscription != "" {
		addHeader(r, headerSubscription, l.Subscription)
	}
	if len(original.Headers) > mostOriginalHeaders {
		addHeader(r, headerTruncated, "true")
	}
	return r
}

func addHeader(r *kgo.Record, key, value string) {
	r.Headers = append(r.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
}

func printable(reason string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], ""))
}

// originalSize counts the bytes of r that came from the original.
func originalSize(r *kgo.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers[:addedHeadersStart(r.Headers)] {
		size += headerSize(h)
	}
	return size
}

func headerSize(h kgo.RecordHeader) int {
	const lengthFields = 2
	return len(h.Key) + len(h.Value) + lengthFields
}

// cut returns r with at most limit bytes of the original. The value gives way first, then the headers
// that do not fit, then the key.
func cut(r *kgo.Record, limit int) *kgo.Record {
	shorter := &kgo.Record{Key: r.Key[:min(len(r.Key), limit)]}
	limit -= len(shorter.Key)
	start := addedHeadersStart(r.Headers)
	for _, h := range r.Headers[:start] {
		if size := headerSize(h); size <= limit {
			shorter.Headers = append(shorter.Headers, h)
			limit -= size
		}
	}
	shorter.Value = r.Value[:min(len(r.Value), limit)]
	shorter.Headers = append(shorter.Headers, r.Headers[start:]...)
	if r.Headers[len(r.Headers)-1].Key != headerTruncated {
		addHeader(shorter, headerTruncated, "true")
	}
	return shorter
}
