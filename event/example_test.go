package event_test

import (
	"fmt"
	"log"

	"github.com/eep-stream/eep-stream/event"
)

func ExampleDecoder_Envelope() {
	var decoder event.Decoder
	envelope, err := decoder.Envelope(&event.Record{
		Headers: []event.Header{
			{Key: "ce_id", Value: []byte("1")},
			{Key: "ce_source", Value: []byte("shop")},
			{Key: "ce_type", Value: []byte("order.created")},
		},
		Value: []byte(`{"total":120}`),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(envelope))
	// Output: {"id":"1","source":"shop","type":"order.created","data":{"total":120}}
}
