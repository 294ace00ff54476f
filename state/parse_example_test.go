package state_test

import (
	"fmt"

	"github.com/eep-stream/eep-stream/state"
)

func ExampleParseSubscription() {
	_, err := state.ParseSubscription("orders", []byte(`{
		"event_types": ["com.example.order.*"],
		"filters": {"match": "all", "conditions": [{"path": "data.total", "op": "gt", "value": 100}]},
		"delivery_url": "https://example.com/hook",
		"delivery_secret": "an-example-secret"
	}`))
	fmt.Println(err)
	// Output: /filters: unknown field "filters": did you mean "filter"?
}
