package integration

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
)

// A tool's rule makes its route's call, so that both are held to the same account of who may have what.

const grantToolPrefix = "POST /mcp "

func TestEveryToolHasAGrantRule(t *testing.T) {
	d := deploy(t, 1)
	var listed struct {
		Result struct{ Tools []struct{ Name string } }
	}
	must(t, json.Unmarshal([]byte(d.startAPI().as(adminKey).answerOfMCP(string(grantRPC("tools/list", fields{}).json())).raw), &listed))
	unused := maps.Clone(grantRules)
	for _, tool := range listed.Result.Tools {
		if rule := grantRules[grantToolPrefix+tool.Name]; rule.weight == 0 || rule.plan == nil {
			t.Errorf("%s is a tool, and nothing tests what it gives away: add it to grantRules", tool.Name)
		}
		delete(unused, grantToolPrefix+tool.Name)
	}
	for name := range unused {
		if tool, is := strings.CutPrefix(name, grantToolPrefix); is {
			t.Errorf("%s has a rule, and is not a tool", tool)
		}
	}
}

func grantRPC(method string, params fields) fields {
	return fields{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
}

// answerOfMCP returns the whole reply, of which a client would show only a part. A tool's text takes the place of a route's
// body, and its refusal gets a route's status.
func (c apiCaller) answerOfMCP(message string) apiAnswer {
	request, err := http.NewRequestWithContext(c.t.Context(), http.MethodPost, c.base+"/mcp", strings.NewReader(message))
	must(c.t, err)
	request.Header = http.Header{
		"Authorization": {"Bearer " + c.key}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	reply, err := http.DefaultClient.Do(request)
	must(c.t, err)
	defer reply.Body.Close()
	raw, err := io.ReadAll(reply.Body)
	must(c.t, err)
	answer := apiAnswer{code: reply.StatusCode, header: reply.Header, raw: string(raw)}
	if answer.code != http.StatusOK {
		return answer
	}
	var rpc struct {
		Result *struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	if must(c.t, json.Unmarshal(raw, &rpc)); rpc.Result == nil {
		c.t.Fatalf("%s is answered with %s", message, raw)
	}
	if len(rpc.Result.Content) == 0 {
		return answer
	}
	answer.around, answer.raw = answer.raw, rpc.Result.Content[0].Text
	if cause, _, _ := strings.Cut(answer.raw, ":"); rpc.Result.IsError {
		answer.code = cmp.Or(map[string]int{"gone": http.StatusGone, "unavailable": http.StatusServiceUnavailable}[cause], http.StatusBadRequest)
	} else {
		must(c.t, json.Unmarshal([]byte(answer.raw), &answer))
	}
	return answer
}

func planHandshake(w *grantWorld, _ *grantKey, _ *grantSubscription) grantCall {
	hello := fields{"protocolVersion": "2025-06-18", "capabilities": fields{}, "clientInfo": fields{"name": "test", "version": "1"}}
	return grantCall{body: anyOf(w, grantRPC("initialize", hello), grantRPC("tools/list", fields{}))}
}

// withSubscriptionID gives a route's plan the id in its path as an argument.
func withSubscriptionID(plan grantPlan) grantPlan {
	return func(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
		c := plan(w, k, s)
		c.body = fields{"subscription_id": s.id}.with(c.body)
		return c
	}
}

func planListTool(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	if w.oneIn(2) {
		return withSubscriptionID(planAsOwner)(w, k, s)
	}
	return grantCall{body: fields{"limit": anyOf(w, 3, 100)}}
}

// asArguments renames the parameters that a tool calls as a subscription does.
func asArguments(parameters fields) fields {
	arguments := fields{}
	for name, value := range parameters {
		arguments[cmp.Or(map[string]string{"events": "event_types", "source": "source_did"}[name], name)] = value
	}
	return arguments
}

func planReadTool(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	r := w.somePage(k, s)
	c := w.pageCall(k, r)
	// An event over max_bytes is replaced by its id and type.
	c.body = asArguments(r.selection.with(r.position)).with(anyOf(w, fields{}, fields{"max_bytes": 1}, fields{"max_bytes": 1 << 20}))
	return c
}

func planTypesTool(w *grantWorld, k *grantKey, _ *grantSubscription) grantCall {
	r := w.someInlineSelection(k)
	maps.DeleteFunc(r.selection, func(name string, _ any) bool { return name != "events" && name != "source" && name != "tier" })
	// Samples come only with few types.
	if w.oneIn(2) {
		r.selection["events"] = []string{anyOf(w, w.events...).kind}
	}
	return grantCall{
		body: asArguments(r.selection), forbidden: r.forbidden,
		apply: func(reply apiAnswer, story string) { w.requireOwnCounts(k, reply, story) },
	}
}
