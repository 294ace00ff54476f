package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An agent's wish: pull requests labelled bug, or with "security" in the title, four fields, and no URL.
var agentWish = fields{
	"event_types": []string{"com.github.pull_request.*"},
	"filter": fields{"match": "any", "conditions": []fields{
		{"path": "data.pull_request.labels.*.name", "op": "eq", "value": "bug"},
		{"path": "data.pull_request.title", "op": "contains", "value": "security"},
	}},
	"fields": []string{"data.number", "data.pull_request.title", "data.pull_request.html_url", "data.pull_request.labels.*.name"},
}

// wishedEvent has just what the wish asks for, and the attributes.
type wishedEvent struct {
	SpecVersion, ID, Source, Type, Subject, DataContentType string

	Data struct {
		Number      int
		PullRequest struct {
			Title  string
			URL    string `json:"html_url"`
			Labels []struct{ Name string }
		} `json:"pull_request"`
	}
}

// generatedPullRequests returns events of the size of GitHub's, some of which are not of pull requests.
func generatedPullRequests() (lines [][]byte) {
	links := fields{}
	for i := range 120 {
		links[fmt.Sprint("link_", i)] = fmt.Sprint("https://api.example.com/repos/acme/shop/some/related/resources/of/this/one/", i)
	}
	for i := range 60 {
		var labels []fields
		for _, name := range [][]string{{"bug"}, {"bug", "ui"}, {"docs"}, {"bug"}, {"ui", "bug"}, {"bug"}, {"debug"}}[i%7] {
			labels = append(labels, fields{"id": i, "name": name, "color": "d73a4a"})
		}
		title := []string{"Speed up the cart", "Reword the help", "Close a security hole"}[i%3]
		lines = append(lines, envelope(fmt.Sprint("gh-", i), fields{
			"type": []string{"com.github.pull_request.opened", "com.github.pull_request_review.submitted"}[i%2],
			"data": fields{"number": i, "repository": links, "pull_request": links.with(fields{
				"title": title, "labels": labels, "html_url": fmt.Sprint("https://example.com/acme/shop/pull/", i),
			})},
		}).Value)
	}
	return lines
}

func TestAnAgentsWishOnGeneratedEvents(t *testing.T) { checkAgentWish(t, generatedPullRequests()) }

func TestAnAgentsWishOnSampleEvents(t *testing.T) {
	path := os.Getenv("EEP_SAMPLE_EVENTS")
	if path == "" {
		t.Skip("EEP_SAMPLE_EVENTS names no file of GitHub webhook payloads")
	}
	file, err := os.ReadFile(path)
	must(t, err)
	checkAgentWish(t, bytes.Split(bytes.TrimSpace(file), []byte("\n")))
}

func checkAgentWish(t *testing.T, lines [][]byte) {
	d := deploy(t, 3, "--api=true")
	_, api := d.startKeyed()
	var records []*kgo.Record
	want := map[string]wishedEvent{}
	// The nearest filter without * and contains looks only at the first label, and brings whole events.
	nearest, nearestBytes := 0, 0
	for _, line := range lines {
		var e wishedEvent
		must(t, json.Unmarshal(line, &e))
		records = append(records, &kgo.Record{Key: []byte(e.ID), Value: line})
		if !strings.HasPrefix(e.Type, "com.github.pull_request.") {
			continue
		}
		bug := slices.Index(e.Data.PullRequest.Labels, struct{ Name string }{"bug"})
		if bug >= 0 || strings.Contains(e.Data.PullRequest.Title, "security") {
			want[e.ID] = e
		}
		if bug == 0 {
			nearest, nearestBytes = nearest+1, nearestBytes+len(line)
		}
	}
	d.produce(d.spread(records)...)

	check := func(way string, events []json.RawMessage, received int) {
		t.Helper()
		got := map[string]wishedEvent{}
		for _, text := range events {
			var e wishedEvent
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.DisallowUnknownFields()
			must(t, decoder.Decode(&e))
			got[e.ID] = e
		}
		if len(events) != len(want) || !reflect.DeepEqual(got, want) {
			t.Errorf("%s brings %d events, want %d:\n got %v\nwant %v", way, len(events), len(want), got, want)
		}
		share := 100 * float64(received) / float64(nearestBytes)
		t.Logf("%s: %d events in %d bytes, %.2f%% of the %d bytes of %d whole events", way, len(events), received, share, nearestBytes, nearest)
		if share >= 3 {
			t.Errorf("%s brings %.2f%% of the bytes, want under 3%%", way, share)
		}
	}
	wish := agentWish.with(fields{"start_from": "earliest"})

	agent := connectMCP(api.as(d.mcpKey("by-mcp").Key))
	before := agent.received.Load()
	page := agent.call("read_events", fields{"subscription_id": agent.call("subscribe", wish).ID, "wait": 30, "limit": 100})
	check("MCP", page.Events, int(agent.received.Load()-before))

	plain := api.as(d.mcpKey("by-http").Key)
	saved := plain.subscribe(http.StatusCreated, wish.with(fields{"delivery_method": "sse"}))
	polled := plain.get(http.StatusOK, "/eep/events?wait=30&subscription_id="+saved.ID)
	var plainPage mcpAnswer
	must(t, json.Unmarshal([]byte(polled.raw), &plainPage))
	check("HTTP", plainPage.Events, len(saved.raw)+len(polled.raw))
}
