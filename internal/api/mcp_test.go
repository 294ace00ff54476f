package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

func TestWhatTheToolsTeachIsAccepted(t *testing.T) {
	requests := []string{fmt.Sprintf(`{"event_types":["*"],"filter":%s,"fields":%s}`, filterExample, fieldsExample)}
	for _, op := range operatorSchema.Enum {
		value := cmp.Or(map[string]string{"in": "[1]", "nin": "[1]", "exists": "true", "prefix": `"a"`, "suffix": `"a"`, "contains": `"a"`}[op], "1")
		requests = append(requests, fmt.Sprintf(`{"event_types":["*"],"filter":{"match":"all","conditions":[{"path":"id","op":%q,"value":%s}]}}`, op, value))
	}
	decode := func(text string) any {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	for _, tool := range tools {
		text, _ := toolJSON(tool.declaration().InputSchema)
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource("tool.json", decode(text)); err != nil {
			t.Fatal(err)
		}
		schema, err := compiler.Compile("tool.json")
		if err != nil {
			t.Fatalf("%s: %v", tool.name, err)
		}
		if tool.name != "subscribe" {
			continue
		}
		for _, request := range requests {
			if _, err := state.ParseSelection([]byte(request)); errors.Join(err, schema.Validate(decode(request))) != nil {
				t.Errorf("%s: the parser says %v, and the schema %v", request, err, schema.Validate(decode(request)))
			}
		}
	}
}

func TestAToolsFailureIsOnlyInTheLog(t *testing.T) {
	const cause = "unable to dial broker-7.internal:9092"
	for name, fail := range map[string]func() error{
		"an error": func() error { return errors.New(cause) },
		"a panic":  func() error { panic(cause) },
	} {
		var log strings.Builder
		c := call{
			Request: httptest.NewRequest(http.MethodPost, "/mcp", nil),
			server:  &server{Config: Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}},
		}
		failing := tool{run: func(context.Context, manage.Caller, *toolArguments) (string, error) { return "", fail() }}
		result, err := failing.handle(context.WithValue(t.Context(), callKey{}, c), &mcp.CallToolRequest{Params: &mcp.CallToolParamsRaw{}})
		if err != nil {
			t.Fatal(err)
		}
		text := result.Content[0].(*mcp.TextContent).Text
		if !result.IsError || strings.Contains(text, "broker") || !strings.Contains(text, "retry after") || !strings.Contains(log.String(), cause) {
			t.Errorf("after %s the result is %q, and the log %q", name, text, log.String())
		}
	}
}

// read_events refuses fields beside a subscription_id.
func TestAHintForASubscriptionLeadsToItsUpdate(t *testing.T) {
	page := manage.Page{}
	page.Events = []manage.Event{{Body: []byte(`"` + strings.Repeat("x", largeEventBytes) + `"`)}}
	for _, most := range []int{1, mostToolBytes} {
		if hint := toolPageOf(page, manage.EventsQuery{SubscriptionID: "s", MaxBytes: most}).Hint; !strings.Contains(hint, "update_subscription") {
			t.Errorf("with max_bytes %d the hint is %q", most, hint)
		}
	}
}

func TestTheListOfTypesIsBounded(t *testing.T) {
	types := make([]manage.EventType, manage.MostPageEvents)
	for i := range types {
		types[i] = manage.EventType{Type: fmt.Sprint(i, strings.Repeat("é", 1000)), Count: 1, Sample: json.RawMessage("{}")}
	}
	text, err := toolJSON(toolTypesOf(types))
	if err != nil || len(text) > toolTypesBytes+200 || !strings.Contains(text, "rarer types are left out") {
		t.Errorf("%d bytes that end with %s, %v", len(text), text[len(text)-200:], err)
	}
}

func FuzzToolArguments(f *testing.F) {
	for _, seed := range []string{"", "null", "[]", `{"limit":5.0,"a\"":"<"}`, `{"limit":1e999}`, `{"id":1,"id":2}`, `{"filter":` + filterExample + `}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		a, err := tool{passesOn: true}.parseArguments(raw)
		if err != nil {
			if p, is := errors.AsType[*state.Problem](err); !is || p.Status != http.StatusBadRequest {
				t.Fatalf("the error is %#v", err)
			}
			return
		}
		selectionIn(a)
		if n := a.number("limit", 1, 20, 1000); n < 1 || n > 1000 {
			t.Errorf("the limit is %d", n)
		}
		var want, got map[string]json.RawMessage
		_ = json.Unmarshal(jsonscan.Trim(raw), &want) // none is no arguments
		if err := json.Unmarshal(a.object(), &got); err != nil || fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Errorf("%s is passed on as %s, %v", raw, a.object(), err)
		}
	})
}
