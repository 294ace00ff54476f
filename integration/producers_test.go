package integration

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAnOutboxIsFilteredAndDeliveredByItsOwnIds(t *testing.T) {
	t.Parallel()
	d := deployOn(t, newBroker(t), "--wrap-events=true", "--wrap-from=id=header:id,type=header:eventType,subject=key,data=value:payload")
	d.createEvents(1)
	d.start()
	s := d.subscribe("large", fields{"event_types": []string{"OrderPaid"}, "filter": where("data.total", "gt", 100)})

	row := func(id, payload string) *kgo.Record {
		connect := func(text string) []byte {
			return []byte(`{"schema":{"type":"string","optional":false},` + string(fields{"payload": text}.json()[1:]))
		}
		return &kgo.Record{Key: connect("42"), Value: connect(payload), Headers: headers("id", id, "eventType", "OrderPaid")}
	}
	d.produce(row("small", `{"total":40}`), row("large", `{"total":120}`))

	d.awaitNoLag()
	must(t, s.hasHadRequests(1)())
	requireAttributes(t, s.Requests()[0].Body, fields{"id": "large", "type": "OrderPaid", "subject": "42", "data": fields{"total": 120}})
}
