package state

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// PutSubscription creates or replaces the subscription s.ID in the subscriptions topic, which is
// "eep.subscriptions" unless the processors have another prefix.
//
// It writes nothing that [ParseSubscription] refuses, and then returns a [*Problem]. The processors
// go on to check the tier and the target, and answer with a [Status] that has the returned revision.
func PutSubscription(ctx context.Context, cl *kgo.Client, topic string, s *Subscription) (revision int64, err error) {
	var value bytes.Buffer
	encoder := json.NewEncoder(&value)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(s) != nil {
		return 0, invalid("", "a condition's Value, Template or GateProofs is not JSON: a string needs its quotes")
	}
	record := &kgo.Record{Topic: topic, Key: []byte(s.ID), Value: bytes.TrimSpace(value.Bytes())}
	if _, err := ParseSubscription(s.ID, record.Value); err != nil {
		return 0, err
	}
	if err := cl.ProduceSync(ctx, record).FirstErr(); err != nil {
		return 0, fmt.Errorf("writing subscription %s to topic %s: %w", s.ID, topic, err)
	}
	return record.Offset, nil
}

// DeleteSubscription deletes a subscription and its position. An id that does not exist is no error.
func DeleteSubscription(ctx context.Context, cl *kgo.Client, topic, id string) error {
	if id == "" {
		return invalid("", "the id of the subscription to delete is empty")
	}
	if err := cl.ProduceSync(ctx, &kgo.Record{Topic: topic, Key: []byte(id)}).FirstErr(); err != nil {
		return fmt.Errorf("deleting subscription %q from topic %s: %w", excerpt(id), topic, err)
	}
	return nil
}
