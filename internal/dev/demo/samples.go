package demo

import (
	"encoding/json"
	"fmt"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/state"
)

// The sample subscribers, and the one that the closing instructions invite the user to write.
const (
	filtered = "demo-filtered"
	batched  = "demo-batched"
	flaky    = "demo-flaky"
	yours    = "demo-yours"
)

const (
	// secret guards nothing: the instructions print it.
	secret = "whsec_ZGVtby1vbmx5LWRlbW8tb25seS1kZW1vLW9ubHktISE="
	source = "did:web:shop.example.com"

	orderPlaced   = "com.example.order.placed"
	orderShipped  = "com.example.order.shipped"
	paymentFailed = "com.example.payment.failed"
)

type subscriber struct {
	story        string
	subscription state.Subscription
	// expects is how many of sampleEvents it selects.
	expects int
}

func subscribers(baseURL string) []subscriber {
	all := []subscriber{
		{"orders with data.total over 100", state.Subscription{ID: filtered, Selection: filter.Selection{
			EventTypes: []string{"com.example.order.*"},
			Filter: &filter.Filter{Match: "all", Conditions: []filter.Condition{
				{Path: "data.total", Op: "gt", Value: json.RawMessage("100")},
			}},
		}}, 2},
		{"everything, in batches of up to 3", state.Subscription{
			ID: batched, Selection: filter.Selection{EventTypes: []string{"com.example.*"}},
			MaxBatchSize: 3, MaxBatchWaitMS: new(300),
		}, len(sampleEvents)},
		{"payments; its first answer is a 503", state.Subscription{
			ID: flaky, Selection: filter.Selection{EventTypes: []string{"com.example.payment.*"}},
		}, 1},
	}
	for i := range all {
		subscription := &all[i].subscription
		subscription.DeliveryURL, subscription.DeliverySecret = baseURL+"/"+subscription.ID, secret
	}
	return all
}

type sampleEvent struct {
	kind  string
	Order string `json:"order"`
	Total int    `json:"total"`
}

var sampleEvents = []sampleEvent{
	{orderPlaced, "A", 40},
	{orderPlaced, "B", 250},
	{paymentFailed, "A", 40},
	{orderPlaced, "C", 15},
	{orderShipped, "B", 250},
}

var structured = []kgo.RecordHeader{{Key: "content-type", Value: []byte("application/cloudevents+json")}}

func envelopeOf[Data sampleEvent | order](id, kind, subject string, data Data) ([]byte, error) {
	event := cloudevents.New()
	event.SetID(id)
	event.SetSource(source)
	event.SetType(kind)
	event.SetSubject(subject)
	event.SetTime(time.Now())
	if err := event.SetData(cloudevents.ApplicationJSON, data); err != nil {
		return nil, fmt.Errorf("building sample event %s: %w", id, err)
	}
	return json.Marshal(event)
}
