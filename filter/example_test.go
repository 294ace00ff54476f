package filter_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/eep-stream/eep-stream/filter"
)

func Example() {
	largeOrders, err := filter.Compile(filter.Selection{
		EventTypes: []string{"order.*"},
		Filter: &filter.Filter{Match: "all", Conditions: []filter.Condition{
			{Path: "data.total", Op: "gt", Value: json.RawMessage(`100`)},
		}},
	}, nil)
	if err != nil {
		log.Fatal(err)
	}
	index := filter.NewIndex()
	index.Put(7, largeOrders)

	matcher := filter.NewMatcher(index)
	fmt.Println(matcher.Match([]byte(`{"id":"1","source":"shop","type":"order.created","data":{"total":120}}`)))
	// Output: [7] <nil>
}

func ExampleSelector_Explain() {
	gates, err := filter.NewGates("public", map[string][]string{"public": {"order.*"}})
	if err != nil {
		log.Fatal(err)
	}
	everything, err := filter.Compile(filter.Selection{EventTypes: []string{"*"}}, gates)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(everything.Explain([]byte(`{"id":"1","source":"shop","type":"payment.failed"}`)))
	// Output: false gate: tier "public" may not receive the type "payment.failed" <nil>
}
