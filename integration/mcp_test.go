package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

func mcpEventIDs(t *testing.T, page mcpAnswer) (ids []string) {
	t.Helper()
	for _, text := range page.Events {
		var e struct{ ID string }
		must(t, json.Unmarshal(text, &e))
		ids = append(ids, e.ID)
	}
	return ids
}

func requireMCPEvents(t *testing.T, page mcpAnswer, want ...string) {
	t.Helper()
	if got := mcpEventIDs(t, page); !slices.Equal(got, want) {
		t.Fatalf("got the events %q, want %q", got, want)
	}
}

// The proxy sends a public Host to a loopback address, and each request to another processor than the last.
func TestMCPManagesSubscriptionsBehindAProxy(t *testing.T) {
	d := deploy(t, 1, "--api=true")
	_, first := d.startKeyed()
	_, second := d.startKeyed()
	key := d.mcpKey("acme").Key
	awaitKeyAnswer(t, key, http.StatusOK, first, second)
	var turn atomic.Int64
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		target, _ := url.Parse([]string{first.base, second.base}[turn.Add(1)%2])
		r.SetURL(target)
		r.Out.Host = "events.example.com"
	}})
	t.Cleanup(proxy.Close)
	agent := connectMCP(apiCaller{t: t, base: proxy.URL, key: key})

	listed, err := agent.ListTools(t.Context(), nil)
	must(t, err)
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
	}
	if want := "list_event_types list_subscriptions read_events subscribe trace_event unsubscribe update_subscription"; strings.Join(names, " ") != want {
		t.Errorf("the tools are %q, want %s", names, want)
	}

	// The two are the same float64.
	const odd, even = json.Number("9007199254740993"), json.Number("9007199254740992")
	d.produce(envelope("even", fields{"data": fields{"n": even}}), envelope("odd", fields{"data": fields{"n": odd, "more": 1}}))
	request := fields{"event_types": []string{"*"}, "filter": where("data.n", "eq", odd), "start_from": "earliest"}
	saved := agent.call("subscribe", request)
	if again := agent.call("subscribe", request); saved.Secret != "" || saved.Renewed || again.ID != saved.ID || !again.Renewed {
		t.Errorf("subscribing twice answers %s and %s", saved.text, again.text)
	}
	byID := fields{"subscription_id": saved.ID}
	page := agent.call("read_events", byID)
	requireMCPEvents(t, page, "odd")
	must(t, says(page.text, string(odd)))
	must(t, says(agent.call("list_subscriptions", nil).text, saved.ID, string(odd)))

	agent.call("update_subscription", byID.with(fields{"filter": nil, "template": fields{"n": "{{data.n}}"}}))
	must(t, says(agent.call("read_events", byID).text, `[{"n":`+string(even)+`},{"n":`+string(odd)+`}]`))
	must(t, says(agent.call("update_subscription", byID.with(fields{"paused": true})).text, "paused"))
	agent.refuses("read_events", byID, "conflict", "resume it")

	many := make([]int, 500)
	hook := agent.call("subscribe", requestFor(d.newReceiver()).with(fields{"filter": where("data.n", "in", many)}))
	one := agent.call("list_subscriptions", fields{"limit": 1})
	other := agent.call("list_subscriptions", fields{"cursor": one.NextCursor})
	whole := agent.call("list_subscriptions", fields{"subscription_id": hook.ID})
	must(t, says(one.text+other.text, saved.ID, hook.ID, "give subscription_id to see it"))
	must(t, says(whole.text, "0,0,0"))
	if len(other.Subscriptions) != 1 || other.NextCursor != "" || hook.Secret == "" || strings.Contains(one.text+other.text+whole.text, hook.Secret) {
		t.Errorf("after %s the pages are %s and %s", hook.text, one.text, other.text)
	}

	must(t, says(agent.call("subscribe", request.with(fields{"filter": where("$.data.n", "eq", 1)})).text, "warnings", "/filter/conditions/0/path"))
	must(t, says(agent.call("read_events", fields{"filter": where("$.data.n", "eq", 1)}).text, "warnings", "/filter/conditions/0/path"))
	agent.call("unsubscribe", byID)
	agent.refuses("read_events", byID, "not_found")
}

func TestMCPRepliesAreSmall(t *testing.T) {
	d := deploy(t, 1, "--api=true")
	_, api := d.startKeyed()
	agent := connectMCP(api.as(d.mcpKey("acme").Key))
	must(t, says(agent.call("list_event_types", nil).text, `"types":[]`, "No recent event"))
	small, large := d.produce(series("small", 25)...), d.produce(paddedSeries("large", 4, 10_000)...)
	d.produce(paddedSeries("huge", 1, 100_000)...)

	page := agent.call("read_events", nil)
	requireMCPEvents(t, page, idsOf(small[:20])...)
	if !page.More || page.Hint != "" {
		t.Errorf("the first page is %s", page.text)
	}
	page = agent.call("read_events", fields{"since": "small-24"})
	requireMCPEvents(t, page, idsOf(large[:3])...)
	must(t, says(page.Hint, "Give fields"))
	page = agent.call("read_events", fields{"cursor": page.Cursor})
	requireMCPEvents(t, page, "large-3")

	atHuge := fields{"cursor": page.Cursor}
	page = agent.call("read_events", atHuge)
	requireMCPEvents(t, page, "huge-0")
	if says(page.text, "omitted_bytes", "max_bytes") != nil || len(page.text) > 1000 {
		t.Errorf("an event over max_bytes comes as %.2000s", page.text)
	}
	must(t, says(agent.call("read_events", atHuge.with(fields{"fields": []string{"data.n"}})).text, `"data":{"n":0}`))
	must(t, says(agent.call("read_events", atHuge.with(fields{"max_bytes": 200_000})).text, strings.Repeat("x", 100_000)))
	requireMCPEvents(t, agent.call("read_events", fields{"cursor": page.Cursor}))

	for i := range 20 {
		d.produce(envelope(fmt.Sprint("other-", i), fields{"type": fmt.Sprint("other.kind", i)}))
	}
	if all := agent.call("list_event_types", nil); len(all.Types) != 21 || all.Types[0].Count != 30 || len(all.text) > 1500 {
		t.Errorf("the types are %.2000s", all.text)
	}
	one := agent.call("list_event_types", fields{"event_types": []string{"com.example.*"}})
	if says(one.text, `"padding":"xxx`, "shortened") != nil || len(one.text) > 1000 {
		t.Errorf("one type is %.2000s", one.text)
	}
}

func TestMCPRefusalsGiveTheCauseAndTheFix(t *testing.T) {
	d := deploy(t, 1, "--api=true")
	_, api := d.startKeyed()
	api = api.as(d.mcpKey("acme", "--limit", "subscriptions=1").Key)
	agent := connectMCP(api)
	every := fields{"event_types": []string{"*"}}
	agent.refuses("read_events", fields{"filter": where("data.a", "regex", "x")}, "invalid_request", "/filter/conditions/0/op", "contains")
	agent.refuses("read_events", fields{"fields": []string{"data.labels[0].name"}}, "/fields/0", `"data.labels.*.name"`)
	agent.refuses("read_events", fields{"event_types": []string{"a.*.b"}}, "/event_types/0")
	agent.refuses("read_events", fields{"event_types": "a"}, "/event_types", "an array of strings")
	agent.refuses("read_events", fields{"filters": fields{}}, `did you mean "filter"`)
	agent.refuses("read_events", fields{"limit": 0}, "/limit", "from 1 to 1000")
	agent.refuses("read_events", fields{"order": "newest"}, "/order", `"desc"`)
	agent.refuses("read_events", fields{"cursor": "nonsense"}, "/cursor", "start again")
	agent.refuses("read_events", fields{"since": "unknown"}, "gone", "check the id")
	agent.refuses("read_events", every.with(fields{"subscription_id": "any"}), "/subscription_id", "leave out event_types, source_did")
	agent.refuses("subscribe", nil, "/event_types", "is required")
	agent.refuses("subscribe", every.with(fields{"owner": "globex"}), "/owner", "leave it out")
	agent.refuses("update_subscription", fields{"subscription_id": "none", "paused": true}, "not_found")
	agent.refuses("unsubscribe", fields{"subscription_id": 7}, "/subscription_id", "a string")
	agent.call("subscribe", every)
	agent.refuses("subscribe", fields{"event_types": []string{"other"}}, "quota_exceeded", "delete one")

	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	for _, c := range []struct {
		caller  apiCaller
		message string
		headers []string
		status  int
		words   string
	}{
		{api, list, nil, http.StatusOK, "read_events"},
		{api, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}`, nil, http.StatusOK, `"capabilities":{"tools":{}}`},
		{api.as("not-a-key"), list, nil, http.StatusUnauthorized, "unauthorized"},
		{api, " [" + list + "]", nil, http.StatusBadRequest, "a request of its own"},
		{api, list, []string{"Origin", "https://elsewhere.example"}, http.StatusForbidden, "another origin"},
	} {
		status, body, err := c.caller.postMCP(t.Context(), c.message, c.headers...)
		if err != nil || status != c.status || !strings.Contains(body, c.words) {
			t.Errorf("%s %q answers %d %.300s %v, want %d with %s", c.message, c.headers, status, body, err, c.status, c.words)
		}
	}
	api.get(http.StatusMethodNotAllowed, "/mcp")

	busy := api.as(d.mcpKey("busy", "--limit", "calls_per_minute=1").Key)
	for _, want := range []int{http.StatusOK, http.StatusTooManyRequests} {
		if status, body, err := busy.postMCP(t.Context(), list); status != want {
			t.Errorf("with one call a minute the answer is %d %.300s %v, want %d", status, body, err, want)
		}
	}
}

func TestMCPKeepsToAKeysGrants(t *testing.T) {
	d := deploy(t, 1, "--api=true")
	_, api := d.startKeyed()
	acme := connectMCP(api.as(d.mcpKey("acme", "--scope", "data.tenant=acme").Key))
	globex := connectMCP(api.as(d.mcpKey("globex").Key))
	d.produce(envelope("ours", fields{"data": fields{"tenant": "acme"}}), envelope("theirs", fields{"type": "secret", "data": fields{"tenant": "globex"}}))
	every := fields{"event_types": []string{"*"}, "start_from": "earliest"}
	theirs := fields{"subscription_id": globex.call("subscribe", every).ID}

	requireMCPEvents(t, acme.call("read_events", nil), "ours")
	requireMCPEvents(t, acme.call("read_events", fields{"subscription_id": acme.call("subscribe", every).ID}), "ours")
	if types := acme.call("list_event_types", nil); len(types.Types) != 1 || strings.Contains(types.text, "secret") {
		t.Errorf("acme's types are %s", types.text)
	}
	if list := acme.call("list_subscriptions", nil); len(list.Subscriptions) != 1 {
		t.Errorf("acme's subscriptions are %s", list.text)
	}
	for _, tool := range []string{"read_events", "list_subscriptions", "update_subscription"} {
		acme.refuses(tool, theirs, "not_found")
	}
	acme.call("unsubscribe", theirs)
	requireMCPEvents(t, globex.call("read_events", theirs), "ours", "theirs")
}

func TestAnAgentReadsItsOwnNotices(t *testing.T) {
	d := deploy(t, 1, "--api=true")
	_, api := d.startKeyed()
	acme := connectMCP(api.as(d.mcpKey("acme", "--scope", "data.tenant=acme").Key))
	globex := connectMCP(api.as(d.mcpKey("globex").Key))
	every := fields{"event_types": []string{"*"}}
	ofNotices := every.with(fields{"feed": "notices", "start_from": "earliest"})
	acme.refuses("subscribe", ofNotices.with(fields{"all_owners": true}), "forbidden", "/all_owners")
	notices := acme.call("subscribe", ofNotices)
	d.produce(envelope("event", fields{"data": fields{"tenant": "acme", "owner": "acme"}}))
	pauseOne := func(agent *mcpAgent) string {
		id := agent.call("subscribe", every).ID
		agent.call("update_subscription", fields{"subscription_id": id, "paused": true})
		return id
	}
	pauseOne(globex)
	ours := pauseOne(acme)

	page := acme.call("read_events", fields{"subscription_id": notices.ID, "wait": 30})
	if notices.Status != "active" || len(page.Events) != 1 || says(page.text, "com.eep.subscription.paused", ours) != nil {
		t.Errorf("after %s the notices are %s", notices.text, page.text)
	}
	acme.refuses("update_subscription", fields{"subscription_id": notices.ID, "feed": nil}, "/feed", "never changes")
}

// With one reader allowed, a second call's refusal shows that the first is waiting.
func TestAnMCPWaitEndsWithAnEventItsClientOrItsKey(t *testing.T) {
	d := deploy(t, 1, "--api=true")
	_, api := d.startKeyed()
	key := d.mcpKey("acme", "--limit", "readers=1", "--limit", "calls_per_minute=0")
	api = api.as(key.Key)
	agent := connectMCP(api)
	awaitReaderTaken := func() {
		t.Helper()
		await(t, func() error {
			answer, err := agent.try(t.Context(), "read_events", nil)
			if err == nil && says(answer.text, "rate_limited", "readers", "retry after") != nil {
				return fmt.Errorf("a second reader gets %s", answer.text)
			}
			return err
		})
	}
	// It speaks a revision of MCP in which the SDK does not end a tool's context with the request.
	wait := func(ctx context.Context) <-chan string {
		t.Helper()
		message := fields{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": fields{
			"name": "read_events", "arguments": fields{"wait": 60, "cursor": agent.call("read_events", fields{"from": "now"}).Cursor},
		}}
		result := make(chan string, 1)
		go func() {
			for {
				// A probe may hold the one place just then.
				if _, body, err := api.postMCP(ctx, string(message.json())); !strings.Contains(body, "rate_limited") {
					result <- fmt.Sprint(body, err)
					return
				}
			}
		}()
		awaitReaderTaken()
		return result
	}

	result := wait(t.Context())
	d.produce(envelope("awaited", nil))
	must(t, says(<-result, "awaited"))

	ctx, leave := context.WithCancel(t.Context())
	result = wait(ctx)
	leave()
	<-result
	// This is well short of the wait, which would free the place too.
	must(t, testbed.Await(t.Context(), 30*time.Second, func() error {
		answer, err := agent.try(t.Context(), "read_events", nil)
		return errors.Join(err, says(answer.text, "awaited"))
	}))

	result = wait(t.Context())
	d.cli("keys", "revoke", key.ID)
	must(t, says(<-result, `"isError":true`, "unauthorized"))
}
