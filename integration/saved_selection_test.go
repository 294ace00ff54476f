package integration

import (
	"strings"
	"testing"
)

const savedSelectionFile = `subscription_id: laptop
delivery_method: sse
event_types: ["*"]
filter: {match: all, conditions: [{path: "$.data.total", op: gte, value: 100}]}
template: {z: null, id: 12345678901234567890123, text: "{{data.id}}"}
`

func TestTheCommandsOnASavedSelectionWithAWarning(t *testing.T) {
	d := deploy(t, 1)
	keys := sealKeysFlag(t, "a")
	p := d.start(keys)
	file := writeFile(t, "laptop.yaml", savedSelectionFile)
	const warning = `write \"data.total\"`

	must(t, says(d.cli("subscriptions", "apply", file, "--dry-run", "--json"), warning))
	applied := d.cli("subscriptions", "apply", file, keys, "--webhook-id=unique", "--json")
	if must(t, says(applied, "created", "active", warning)); strings.Contains(applied, "secret") {
		t.Errorf("it has a secret: %s", applied)
	}
	must(t, says(d.cli("subscriptions", "apply", file, keys), "unchanged"))
	must(t, says(d.cli("subscriptions", "reseal", keys), "0 written, 1 unchanged"))
	must(t, says(string(d.readAll(d.topic("subscriptions"))[0].Value), `{"z":null,"id":12345678901234567890123,"text":"{{data.id}}"}`))
	must(t, says(string(d.readAll(d.topic("status"))[0].Value), `"active"`, warning))

	must(t, says(d.cli("subscriptions", "list"), "(saved selection)", "1 warning"))
	must(t, says(d.cli("subscriptions", "seek", "laptop", "earliest"), "active"))
	must(t, says(d.cli("subscriptions", "show", "laptop"), "earliest", `write "data.total"`, "GET /eep/events?subscription_id=laptop"))
	d.cliFails([]string{"subscriptions", "test", "laptop"}, "saved selection")
	d.cliFails([]string{"dead-letters", "redrive", "--subscription", "laptop"}, "saved selection")
	d.awaitMetric(p, 1, "eep_subscriptions", "status", "active")

	d.produce(series("order", 3)...)
	d.awaitCommitted(3)
}
