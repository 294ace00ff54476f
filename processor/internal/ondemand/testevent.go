package ondemand

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"time"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/request"
)

const (
	testEventType   = "com.eep.subscription.test"
	testEventSource = "urn:eep-stream"
	// Nobody waits for an older test, and a pile of them must not hold up a new one for long.
	testLifetime = 5 * time.Minute
	// noPlace is the partition and the offset of an event that is in no topic.
	noPlace = -1
)

func (j *job) test(ctx context.Context) error {
	envelope, err := testEnvelope(j.request)
	if err != nil {
		return err
	}
	// With no offsets to tell batches apart, the epoch gives each test a webhook-id of its own.
	epoch := fnv.New64a()
	epoch.Write([]byte(j.request.ID))
	for {
		if time.Since(j.request.RequestedAt) > testLifetime {
			return plainError("the test was asked for over 5 minutes ago, by the requester's clock")
		}
		route, err := j.route(ctx)
		if err != nil {
			return err
		}
		e, err := j.shaped(route, whole{offset: noPlace, id: []byte(j.request.EventID()), envelope: envelope})
		if err != nil {
			return err
		}
		result, err := j.send(ctx, route, outbound.Batch{
			Endpoint: &route.Endpoint, Partition: noPlace, Epoch: int64(epoch.Sum64()), Events: []outbound.Event{e},
		})
		if err == nil {
			j.record(result, 1)
		}
		if !errors.Is(err, errUpdated) {
			return err
		}
	}
}

// testEnvelope depends on the request alone, so that a successor sends the same event.
func testEnvelope(e request.Request) ([]byte, error) {
	test := cloudevent.New()
	test.SetID(e.EventID())
	test.SetType(testEventType)
	test.SetSource(testEventSource)
	test.SetTime(e.RequestedAt)
	err := test.SetData(cloudevent.ApplicationJSON, map[string]string{"subscription_id": e.Subscription})
	var envelope []byte
	if err == nil {
		envelope, err = json.Marshal(test)
	}
	if err != nil {
		return nil, fmt.Errorf("making the test event: %w", err)
	}
	// The SDK refuses an attribute with an underscore, which EEP's receivers look for.
	return append(envelope[:len(envelope)-1], `,"eep_version":"0.1"}`...), nil
}
