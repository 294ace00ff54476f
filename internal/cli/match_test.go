package cli

import (
	"fmt"
	"strings"
	"testing"
)

const (
	largeOrders = `# Only the selecting fields are needed.
event_types: [shop.order.*]
filter:
  match: all
  conditions:
    - {path: data.total, op: gt, value: 100}
`
	shopEvents = `{"id":"small","source":"shop","type":"shop.order.placed","data":{"total":40}}
{"id":"large","source":"shop","type":"shop.order.placed","data":{"total":250}}

{"id":"refund","source":"shop","type":"shop.refund","data":{"total":250}}
`
)

func TestMatchPrintsIdsAndExplainsTheRest(t *testing.T) {
	subscription := saved(t, "orders.yaml", largeOrders)
	launch(t, "", "match", subscription, saved(t, "events.jsonl", shopEvents)).exits(0).prints("large\n")
	launch(t, shopEvents, "match", subscription, "--explain").
		exits(0, "small: no match", "data.total", "40", "refund: no match", "event_types").prints("large\n")
	launch(t, shopEvents, "match", subscription, "--json").exits(0).says(`^\{"id":"large","line":2,"matched":true.*\}\n$`)
	launch(t, shopEvents, "match", subscription, "--json", "--explain").exits(0).says(`\{"id":"refund","line":4,"matched":false,"why":".+"\}`)
}

func TestMatchObeysAndExplainsAScope(t *testing.T) {
	const scope = "scope:\n  match: all\n  conditions:\n    - {path: id, op: %s, value: large}\n"
	launch(t, shopEvents, "match", saved(t, "s.yaml", "event_types: ['*']\n"+fmt.Sprintf(scope, "ne")), "--explain").
		exits(0, `large: no match: scope: condition 0 (id ne "large"): the value is "large"`).prints("small\nrefund\n")
	launch(t, shopEvents, "match", saved(t, "s.yaml", largeOrders+fmt.Sprintf(scope, "regex"))).
		exits(exitFailure, "s.yaml:10: /scope/conditions/0/op").prints("")
}

func TestMatchObeysTheGates(t *testing.T) {
	gates := saved(t, "gates.yaml", "\uFEFFdefault_tier: public\r\ntiers:\r\n  public: [shop.refund]\r\n  premium: [shop.*]\r\n")
	everything := saved(t, "all.json", `{"event_types": ["*"]}`)
	premium := saved(t, "premium.yaml", "event_types: ['*']\ntier: premium")
	launch(t, shopEvents, "match", everything, "--gates", gates).exits(0).prints("refund\n")
	launch(t, shopEvents, "match", premium, "--gates", gates).exits(0).prints("small\nlarge\nrefund\n")
	launch(t, shopEvents, "match", premium).exits(exitFailure, "premium.yaml:2: /tier")

	for text, words := range map[string]string{
		"default_tier: public\nteirs: {}":                           `gates.yaml:2: /teirs: unknown field "teirs": did you mean "tiers"?`,
		"default_tier: public\ntiers:\n  public:\n  - a\n  - a.*.b": "gates.yaml:5: tier",
		"tiers: {public: [a]}\ndefault_tier: other":                 "gates.yaml:2: default_tier",
	} {
		launch(t, shopEvents, "match", everything, "--gates", saved(t, "gates.yaml", text)).exits(exitFailure, words).prints("")
	}
}

func TestMatchPlacesFaults(t *testing.T) {
	for text, words := range map[string][]string{
		largeOrders + "    - {path: id, op: regex, value: x}": {"s.yaml:7: /filter/conditions/1/op"},
		"event_types: [a]\nfilters: {}":                       {"s.yaml:2:", `"filter"`},
	} {
		launch(t, shopEvents, "match", saved(t, "s.yaml", text)).exits(exitFailure, words...).prints("")
	}
	launch(t, shopEvents+`{"id":"x","type":"shop.order.placed"}`, "match", saved(t, "s.yaml", largeOrders)).
		exits(exitFailure, "standard input:5: not an event", "source").prints("large\n")
}

func TestAnIdCannotCommandTheTerminal(t *testing.T) {
	everything := saved(t, "all.json", `{"event_types": ["*"]}`)
	const event = `{"id":"é\n\u001b[2J\u009b\u202e","source":"s","type":"t"}`
	launch(t, event, "match", everything).exits(0).prints(`é\n\x1b[2J\u009b\u202e` + "\n")
	launch(t, event, "match", everything, "--json").exits(0).says(`^\{"id":"é\\n\\u001b\[2J\\u009b\\u202e",`)
}

func TestMatchShowsWhatIsShaped(t *testing.T) {
	const event = `{"id":"1","source":"shop","type":"shop.order.placed","data":{"total":12345678901234567890,"note":"<b>"}}`
	launch(t, event, "match", saved(t, "s.yaml", largeOrders+"fields: [data.total]"), "--json").exits(0).
		says(`"shaped":\{"id":"1","source":"shop","type":"shop.order.placed","data":\{"total":12345678901234567890\}\}\}\n$`)
	template := saved(t, "s.yaml", largeOrders+"template: {text: 'Note: {{data.note}}'}")
	launch(t, event, "match", template, "--json").exits(0).says(`"shaped":\{"text":"Note: <b>"\}\}\n$`)
	launch(t, event, "match", template).exits(0).prints("1\n")
	launch(t, event, "match", saved(t, "s.yaml", largeOrders+"fields:\n- data.total\n- data.items.0")).
		exits(exitFailure, "s.yaml:9: /fields/1", `"data.items.*"`).prints("")

	large := saved(t, "s.yaml", largeOrders+"template: '"+strings.Repeat("{{data}}", 32)+"'")
	launch(t, event, "match", large, "--max-event-bytes", "1KiB").exits(0, "1: dead letter", "--max-event-bytes").prints("")
	launch(t, event, "match", large, "--max-event-bytes", "1KiB", "--json").exits(0).says(`"matched":true.*"dead_letter":"the filled template`)
}

func TestMatchWarns(t *testing.T) {
	subscription := saved(t, "s.yaml", strings.Replace(largeOrders, "data.total", "$.data.total", 1))
	launch(t, shopEvents, "match", subscription).exits(0, "warning: ", "s.yaml:6: /filter/conditions/0/path").prints("")
	launch(t, shopEvents, "match", subscription, "--json").exits(0, "warning: ").
		says(`(?m)^\{"warnings":\[\{"pointer":"/filter/conditions/0/path","detail":".+"\}\]\}$`)
}

func TestMatchReadsTimesAsApplyDoes(t *testing.T) {
	for _, start := range []string{"2026-01-31 12:00:00Z", "2026-01-31T12:00:00+0100"} {
		launch(t, shopEvents, "match", saved(t, "s.yaml", largeOrders+"start_from: "+start)).exits(0).prints("large\n")
	}
}

func TestMatchTakesAFileWithVariablesAndSaysWhoFillsThem(t *testing.T) {
	file := saved(t, "orders.yaml", "event_types: ['*']\ndelivery_url: ${URL}\ndelivery_secret: ${ACME_SECRET}\n")
	launch(t, `{"specversion":"1.0","id":"1","source":"s","type":"t"}`, "match", file).
		exits(0, "orders.yaml:2: /delivery_url: has a placeholder", "orders.yaml:3: /delivery_secret: has a placeholder, which only `subscriptions apply`").prints("1\n")
	launch(t, "subscription_id: a\nheaders: {A: ${B}}\n", "subscriptions", "apply", "-").exits(1, `standard input:2`, `needs quotes, as in "${NAME}"`)
}
