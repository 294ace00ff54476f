package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
	"github.com/eep-stream/eep-stream/state"
)

// pullDice makes events and selections from few enough values that they often meet.
type pullDice struct{ *rand.Rand }

func (r pullDice) oneOf(choices ...string) string { return choices[r.IntN(len(choices))] }

func (r pullDice) word() string {
	return r.oneOf("bug", "debug", "bugs", "sécurité", `a"b`, "<&>", "")
}

func (r pullDice) event(id string) *kgo.Record {
	data := fields{"n": r.IntN(10), "title": r.word() + " " + r.word(), "user": fields{"name": r.word(), "age": r.IntN(3)}}
	labels := []fields{}
	for range r.IntN(3) {
		labels = append(labels, fields{"name": r.word(), "id": r.IntN(5)})
	}
	data["labels"] = labels
	delete(data, r.oneOf("n", "title", "user", "labels", "", "", ""))
	source, kind := r.oneOf("one", "two"), r.oneOf("a.x", "a.y", "b")
	if r.IntN(4) == 0 {
		return &kgo.Record{Key: []byte(id), Value: data.json(), Headers: headers(
			"ce_specversion", "1.0", "ce_id", id, "ce_source", source, "ce_type", kind, "content-type", "application/json")}
	}
	return envelope(id, fields{"source": source, "type": kind, "data": data})
}

func (r pullDice) filter(nested bool) fields {
	conditions := make([]fields, 1+r.IntN(3))
	for i := range conditions {
		switch kind := r.IntN(6); {
		case kind == 0 && !nested:
			conditions[i] = r.filter(true)
		case kind <= 2:
			conditions[i] = fields{"path": r.oneOf("data.n", "data.labels.*.id"), "op": r.oneOf("eq", "ne", "gt", "gte", "lt", "lte"), "value": r.IntN(6)}
		default:
			conditions[i] = fields{
				"path": r.oneOf("data.title", "data.user.name", "data.labels.*.name"),
				"op":   r.oneOf("eq", "ne", "prefix", "suffix", "contains"), "value": r.oneOf("bug", "sécurité", `a"b`, "<&>"),
			}
		}
	}
	return fields{"match": r.oneOf("all", "any", "any"), "conditions": conditions}
}

// selection returns a subscription's fields and, unless it has a template, the same as parameters.
func (r pullDice) selection() (saved fields, inline []string) {
	types, filter := r.oneOf("*", "a.*", "a.x,b"), r.filter(false)
	saved, inline = fields{"event_types": strings.Split(types, ","), "filter": filter}, []string{"events", types, "filter", string(filter.json())}
	if r.IntN(3) == 0 {
		saved["source_did"], inline = "one", append(inline, "source", "one")
	}
	switch r.IntN(3) {
	case 0:
		paths := r.oneOf("data.n", "data.user.name,data.labels.*.name", "data.title,data.user,data.none")
		saved["fields"], inline = strings.Split(paths, ","), append(inline, "fields", paths)
	case 1:
		saved["template"], inline = fields{"text": "{{id}}: {{data.title}}", "user": "{{data.user}}"}, nil
	}
	return saved, inline
}

func pushedBodies(t *testing.T, requests []testbed.Request) (bodies []string) {
	t.Helper()
	for _, request := range requests {
		var batch []json.RawMessage
		must(t, json.Unmarshal(request.Body, &batch))
		bodies = append(bodies, pulledPage{Events: batch}.bodies()...)
	}
	return bodies
}

func TestPushingCatchingUpPagingAndStreamingGiveTheSameBytes(t *testing.T) {
	d := deployAlone(t, 3)
	_, api := d.startKeyed("--api-keys=" + writeFile(t, "keys.yaml", apiKeysFile))
	api = api.as(adminKey)
	dice := pullDice{rand.New(rand.NewPCG(11, 2))}
	type path struct {
		pushed, caughtUp *subscriber
		live             *pulledStream
		inline           []string
	}
	paths := make([]path, 24)
	var pushed, caughtUp []*subscriber
	for i := range paths {
		saved, inline := dice.selection()
		saved = saved.with(batchesOf(50))
		paths[i] = path{pushed: d.newSubscriber(fmt.Sprint("pushed-", i), saved), caughtUp: d.newSubscriber(fmt.Sprint("late-", i), saved), inline: inline}
		pushed, caughtUp = append(pushed, paths[i].pushed), append(caughtUp, paths[i].caughtUp)
	}
	d.writeAll(pushed, nil)
	for i := range paths {
		pushed[i].awaitPhase(state.Active)
		paths[i].live = api.openStream("", "subscription_id", pushed[i].id)
	}
	records := make([]*kgo.Record, 300)
	for i := range records {
		if records[i] = dice.event(fmt.Sprint("e-", i)); i%50 == 7 {
			records[i].Value, records[i].Headers = []byte(`{"id":"invalid","source":"one","type":"b","data":`), nil
		}
	}
	d.produce(d.spread(records)...)
	d.awaitNoLag()
	d.writeAll(caughtUp, fields{"start_from": "earliest"})

	total := 0
	for _, p := range paths {
		want := slices.Sorted(slices.Values(pushedBodies(t, p.pushed.Requests())))
		total += len(want)
		ways := map[string][]string{"the live stream": p.live.awaitBodies(len(want))}
		await(t, func() error {
			if ways["catching up"] = pushedBodies(t, p.caughtUp.Requests()); len(ways["catching up"]) < len(want) {
				return fmt.Errorf("%s has %d of %d events", p.caughtUp.id, len(ways["catching up"]), len(want))
			}
			return nil
		})
		ways["pages"], _ = api.pullAll("subscription_id", p.pushed.id, "limit", fmt.Sprint(5+dice.IntN(60)))
		ways["pages backwards"], _ = api.pullAll("subscription_id", p.pushed.id, "order", "desc", "limit", fmt.Sprint(5+dice.IntN(60)))
		ways["a stream from the past"] = api.openStream("", "subscription_id", p.pushed.id, "from", "earliest").awaitBodies(len(want))
		if p.inline != nil {
			ways["pages by parameters"], _ = api.pullAll(p.inline...)
		}
		for way, got := range ways {
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("for %s, %s give %d events and pushing %d:\n%.600q\n%.600q", p.pushed.fields.json(), way, len(got), len(want), got[:min(3, len(got))], want[:min(3, len(want))])
			}
		}
	}
	if total < len(records) {
		t.Errorf("only %d events were selected in all, which shows little", total)
	}
}
