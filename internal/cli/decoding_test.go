package cli

import "testing"

const plainOrders = `{"kind":"shop.order.placed","number":1,"payload":"{\"total\":40}"}
{"kind":"shop.order.placed","number":2,"payload":"{\"total\":250}"}
`

func TestMatchWrapsPlainRecordsAsAProcessorWould(t *testing.T) {
	subscription := saved(t, "orders.yaml", largeOrders)
	launch(t, plainOrders, "match", subscription, "--wrap-events", "--wrap-topic=shop.order.any", "--wrap-from=data=value:payload").
		exits(0).prints("0-1\n")
	launch(t, shopEvents, "match", subscription, "--wrap-events").exits(0, "3 records", "not wrapped").prints("large\n")

	t.Setenv("EEP_WRAP_EVENTS", "true")
	t.Setenv("EEP_WRAP_FROM", "id=value:number, type=value:kind, data=value:payload")
	launch(t, plainOrders, "match", subscription).exits(0).prints("2\n")
}

func TestMatchFindsAnEnvelopeInItsWrapper(t *testing.T) {
	const wrapped = `{"schema":null,"payload":{"id":"large","source":"shop","type":"shop.order.placed","data":{"total":250}}}`
	launch(t, wrapped, "match", saved(t, "orders.yaml", largeOrders)).exits(0).prints("large\n")
}

func TestABadWrapFromIsWrongUsage(t *testing.T) {
	for _, command := range [][]string{
		{"run", "--brokers", vacatedAddress(t)}, {"dev", "--data-dir", t.TempDir()}, {"match", saved(t, "orders.yaml", largeOrders)},
	} {
		launch(t, "", append(command, "--wrap-from=id=key")...).exits(2, "add --wrap-events")
		launch(t, "", append(command, "--wrap-events", "--wrap-from=id=body")...).exits(2, "--wrap-from", "header:NAME, key or value:PATH")
		launch(t, "", append(command, "--wrap-events", "--wrap-from=id=key", "--wrap-from=id=header:id")...).exits(2, "filled twice")
	}
}
