package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestPagesGoFromAndToWhereTheyAreAsked(t *testing.T) {
	d := deployOn(t, newBroker(t))
	t.Parallel()
	d.partitions = 3
	d.createTopic(d.events, d.partitions, map[string]string{"retention.ms": "-1"})
	api := d.startAPI()
	api.requirePulled(nil)
	records, began := d.spread(series("e", 30)), time.Now().Add(-time.Hour).Truncate(time.Second)
	for i, record := range records {
		record.Timestamp = began.Add(time.Duration(i) * time.Second)
	}
	ids := idsOf(d.produce(records...))
	reversed := func(ids []string) []string { ids = slices.Clone(ids); slices.Reverse(ids); return ids }
	tenth := began.Add(10 * time.Second).In(time.FixedZone("", 3600))

	for _, limit := range []string{"1", "7", "5000"} {
		api.requirePulled(ids, "limit", limit)
		api.requirePulled(reversed(ids), "limit", limit, "order", "desc")
		api.requirePulled(ids[5:21], "limit", limit, "since", "e-4", "until", "e-20")
		api.requirePulled(reversed(ids[5:21]), "limit", limit, "since", "e-4", "until", "e-20", "order", "desc")
		api.requirePulled(ids[10:], "limit", limit, "from", tenth.Format(time.RFC3339))
		api.requirePulled(reversed(ids[10:]), "limit", limit, "from", tenth.Format("2006-01-02 15:04:05Z0700"), "order", "desc")
	}
	api.requirePulled(ids[13:], "since", "e-12", "from", tenth.Format(time.RFC3339))
	api.requirePulled(ids[7:8], "id", "e-7")
	api.requirePulled(nil, "from", "now")

	_, cursor := api.pullAll()
	const spaced = `{"id":"late", "source":"did:web:example.com","type":"com.example.entity.x","subject":"s","data":{"n":1.50,"t":"<\u00e9>"}}`
	poll := api.startPoll("cursor", cursor, "wait", "60", "subject", "s")
	d.produce(envelope("other", nil), &kgo.Record{Value: []byte(spaced)})
	if answer := <-poll; !strings.HasPrefix(answer.raw, `{"events":[`+spaced+`],"cursor":`) {
		t.Errorf("the poll gives %d %s", answer.code, answer.raw)
	}
	if page := api.pull("from", "now", "wait", "0.05"); len(page.Events) > 0 || page.NextCursor != nil {
		t.Errorf("a poll that nothing answers gives %+v", page)
	}

	first := api.pull("limit", "1").Cursor
	d.expire(5)
	for _, query := range []string{"cursor=" + first, "since=e-0", "until=never"} {
		for _, route := range []string{"/eep/events?", "/eep/stream?"} {
			must(t, says(api.get(http.StatusGone, route+query).raw, `"error":"gone"`, `"oldest":"`+began.Add(time.Second).UTC().Format(time.RFC3339)))
		}
	}
}

func TestSinceIsLookedForInTheSourceThatIsRead(t *testing.T) {
	d := deploy(t, 1)
	api := d.startAPI().as(globexKey)
	from := func(source, id string) *kgo.Record { return envelope(id, fields{"source": source}) }
	d.produce(from("orders", "1"), from("orders", "2"), from("billing", "1"), from("orders", "3"))

	api.requirePulled([]string{"2", "3"}, "source", "orders", "since", "1")
	api.openStream("1", "source", "orders").requireIDs("2", "3")
	api.requirePulled([]string{"3"}, "since", "1")
}

func TestABadReadingNamesItsParameter(t *testing.T) {
	d := deploy(t, 1)
	api := d.startAPI()
	cursor := api.pull().Cursor
	for _, c := range []struct{ query, says string }{
		{"cursor=nonsense", "/cursor"},
		{"cursor=" + cursor[:len(cursor)-3], "/cursor"},
		{"from=yesterday", "/from"},
		{"from=2026-01-31T12:00:00+01:00", "%2B"},
		{"from=now&since=e", "/from"},
		{"from=now&order=desc", "/from"},
		{"wait=1&order=desc", "/wait"},
		{"wait=soon", "wait"},
		{"wait=-1", "wait"},
		{"limit=0", "limit"},
		{"order=up", "order"},
		{"events=a,,b", "/events/1"},
		{"fields=id", "/fields/0"},
		{"filter=data.n>1", "write JSON"},
		{pullQuery("filter", string(where("data.n", "regex", "x").json())), "/filter/conditions/0/op"},
		{"subscription_id=s&events=a", "/subscription_id"},
		{"type=a", "unknown query parameter"},
		{"id=a&id=b", "one value"},
		{"last_event_id=a&since=b", "last_event_id"},
	} {
		must(t, says(api.get(http.StatusBadRequest, "/eep/events?"+c.query).raw, c.says))
		if strings.Contains(c.query, "order=") {
			c.says = "unknown query parameter"
		}
		must(t, says(api.get(http.StatusBadRequest, "/eep/stream?"+c.query).raw, c.says))
	}
	must(t, says(api.as(adminKey).get(http.StatusBadRequest, "/eep/events?tier=gold").raw, "/tier"))
	api.get(http.StatusBadRequest, "/eep/event-types?cursor="+cursor)
	api.get(http.StatusNotFound, "/eep/events?subscription_id=none")
	api.as("").get(http.StatusUnauthorized, "/eep/stream")
	api.post(http.StatusMethodNotAllowed, "/eep/events")

	if warnings := api.pull("filter", string(where("$.data.n", "eq", 1).json())).Warnings; len(warnings) != 1 || warnings[0].Pointer != "/filter/conditions/0/path" {
		t.Errorf("a path in JSONPath gives the warnings %+v", warnings)
	}
}

func TestAReadingStaysWithinItsKey(t *testing.T) {
	d := deploy(t, 1)
	api := d.startAPI()
	scoped := api.as(issuedKeyIn(t, d.cli("keys", "create", "--owner", "acme", "--scope", "data.tenant=a", "--source", "did:web:example.com*", "--json")).Key)
	event := func(id, source, kind, tenant string) *kgo.Record {
		return envelope(id, fields{"source": source, "type": "com.example." + kind, "data": fields{"tenant": tenant}})
	}
	const home, shop = "did:web:example.com", "did:web:example.com:u:shop"
	live, liveNarrow := scoped.openStream(""), api.as(narrowAcmeKey).openStream("")
	d.produce(event("home-a", home, "entity.one", "a"), event("home-b", home, "entity.two", "b"), event("foreign-a", "elsewhere", "entity.three", "a"),
		event("trust-a", home, "trust.four", "a"), event("shop-a", shop, "entity.one", "a"))

	api.requirePulled([]string{"home-a", "home-b", "shop-a"})
	api.requirePulled([]string{"home-a", "home-b", "trust-a"}, "tier", "premium", "source", home)
	api.as(narrowAcmeKey).requirePulled([]string{"shop-a"})
	api.as(adminKey).requirePulled([]string{"home-a", "home-b", "foreign-a", "shop-a"})
	scoped.requirePulled([]string{"home-a", "shop-a"})
	scoped.requirePulled(nil, "filter", string(where("data.tenant", "eq", "b").json()))
	scoped.requirePulled([]string{"shop-a"}, "since", "home-a", "source", shop)
	if warnings := scoped.pull("filter", string(where("data.tenant", "eq", "b").json())).Warnings; len(warnings) != 1 {
		t.Errorf("a filter outside the key's scope gives the warnings %+v", warnings)
	}
	live.requireIDs("home-a", "shop-a")
	liveNarrow.requireIDs("shop-a")

	unknown := scoped.get(http.StatusGone, "/eep/events?since=never").raw
	for _, hidden := range []string{"home-b", "foreign-a", "trust-a"} {
		scoped.requirePulled(nil, "id", hidden)
		for _, path := range []string{"/eep/events?since=", "/eep/events?until=", "/eep/stream?last_event_id="} {
			if got := scoped.get(http.StatusGone, path+hidden).raw; strings.ReplaceAll(got, hidden, "never") != unknown {
				t.Errorf("%s%s answers %s, but an id of no event %s", path, hidden, got, unknown)
			}
		}
	}
	unscoped, theirs := api.saveSelection(nil), api.as(globexKey).saveSelection(nil)
	for _, route := range []string{"/eep/events?", "/eep/stream?", "/eep/event-types?"} {
		must(t, says(scoped.get(http.StatusForbidden, route+"source=elsewhere").raw, `"pointer":"/source"`))
		scoped.get(http.StatusForbidden, route+"tier=premium")
		scoped.get(http.StatusForbidden, route+"subscription_id="+unscoped.ID)
		api.as(narrowAcmeKey).get(http.StatusForbidden, route+"subscription_id="+unscoped.ID)
		api.get(http.StatusNotFound, route+"subscription_id="+theirs.ID)
	}
	api.requirePulled([]string{"home-a"}, "subscription_id", scoped.saveSelection(fields{"start_from": "earliest"}).ID)

	for want, c := range map[string]apiCaller{"one 2 shop-a": scoped, "one 2 shop-a, two 1 home-b": api} {
		var catalogue struct {
			Types []struct {
				Type   string
				Count  int
				Sample struct{ ID string }
			}
		}
		must(t, json.Unmarshal([]byte(c.get(http.StatusOK, "/eep/event-types").raw), &catalogue))
		var got []string
		for _, kind := range catalogue.Types {
			got = append(got, fmt.Sprint(strings.TrimPrefix(kind.Type, "com.example.entity."), " ", kind.Count, " ", kind.Sample.ID))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("the catalogue is %q, want %s", got, want)
		}
	}
}

func TestASubscriptionIsReadFromItsStartAndInItsState(t *testing.T) {
	d := deploy(t, 1)
	api := d.startAPI()
	d.produce(envelope("before", nil))
	d.outlast(sampleTolerance)
	hook, webhook := d.subscribeOver(api, nil)
	_, notices := d.subscribeOver(api, fields{"feed": "notices", "source_did": nil, "event_types": []string{"*"}})
	saved := api.saveSelection(nil)
	told := api.openStream("", "subscription_id", notices.ID)
	hook.awaitOnce(d.produce(envelope("after", nil)))

	api.requirePulled([]string{"after"}, "subscription_id", saved.ID)
	api.requirePulled([]string{"before", "after"}, "subscription_id", saved.ID, "from", "earliest")
	api.requirePulled([]string{"after"}, "subscription_id", saved.ID, "since", "before")
	sought := api.patch(http.StatusOK, saved.path(), fields{"seek": fields{"id": "back", "to": "earliest"}})
	api.awaitAnswer(saved.path(), "an answer", func(a apiAnswer) bool { return a.Revision == sought.Revision && a.is("active") })
	api.requirePulled([]string{"before", "after"}, "subscription_id", saved.ID)

	globex := api.as(globexKey)
	_, theirs := d.subscribeOver(globex, nil)
	globex.post(http.StatusOK, theirs.path()+"/pause")
	globex.awaitStatus(theirs.path(), "paused")
	api.post(http.StatusOK, webhook.path()+"/pause")
	api.requirePulled([]string{"after"}, "subscription_id", webhook.ID)
	notice := told.awaitBodies(1)
	must(t, says(notice[0], "com.eep.subscription.paused", webhook.ID))
	if paged, _ := api.pullAll("subscription_id", notices.ID); !slices.Equal(paged, notice) {
		t.Errorf("the notices in pages are %q, want %q", paged, notice)
	}

	rejected := d.newSubscriber("rejected", fields{"owner": "acme", "source_did": "did:web:example.com", "max_batch_size": "many"})
	rejected.update(nil, "rejected")
	must(t, says(api.get(http.StatusConflict, "/eep/events?subscription_id=rejected").raw, "not valid", "max_batch_size"))
}

func TestPagesAndStreamsCoverEveryTopicAndNewPartitions(t *testing.T) {
	d := deploy(t, 2)
	b := d.otherEvents(3)
	d.flags = append(d.flags, eventsTopics(d, b))
	api := d.startAPI()
	stream := api.openStream("")
	early := slices.Concat(d.produce(d.spread(series("a", 10))...), b.produce(b.spread(series("b", 10))...))

	paged, cursor := api.pullAll("limit", "3")
	b.growEvents(4)
	b.client = b.newClient()
	late := b.produce(b.spread(series("grown", 8))...)
	await(t, func() error {
		var more []string
		more, cursor = api.pullAll("cursor", cursor)
		paged = append(paged, more...)
		return allAmong(late, pulledIDs(t, paged))
	})

	want := slices.Sorted(slices.Values(idsOf(slices.Concat(early, late))))
	for way, bodies := range map[string][]string{"pages": paged, "stream": stream.awaitBodies(len(want))} {
		if got := slices.Sorted(slices.Values(pulledIDs(t, bodies))); !slices.Equal(got, want) {
			t.Errorf("the %s give %q, want %q", way, got, want)
		}
	}
}
