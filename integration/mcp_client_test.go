package integration

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// mcpAgent is the SDK's client with one key.
type mcpAgent struct {
	*mcp.ClientSession
	t   *testing.T
	key string
	// received counts the bytes of all replies' bodies.
	received atomic.Int64
}

func connectMCP(c apiCaller) *mcpAgent {
	c.t.Helper()
	a := &mcpAgent{t: c.t, key: c.key}
	transport := &mcp.StreamableClientTransport{Endpoint: c.base + "/mcp", HTTPClient: &http.Client{Transport: a}}
	var err error
	a.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(c.t.Context(), transport, nil)
	must(c.t, err)
	c.t.Cleanup(func() { a.Close() })
	return a
}

func (a *mcpAgent) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+a.key)
	reply, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		reply.Body = mcpCountedBody{reply.Body, &a.received}
	}
	return reply, err
}

type mcpCountedBody struct {
	io.ReadCloser
	total *atomic.Int64
}

func (b mcpCountedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.total.Add(int64(n))
	return n, err
}

// mcpAnswer has the members of every tool's result that the tests look at.
type mcpAnswer struct {
	text    string
	refused bool

	ID            string `json:"subscription_id"`
	Secret        string `json:"delivery_secret"`
	NextCursor    string `json:"next_cursor"`
	Status        string
	Cursor, Hint  string
	More, Renewed bool
	Events        []json.RawMessage
	Subscriptions []mcpAnswer
	Types         []struct {
		Type   string
		Count  int
		Sample json.RawMessage
	}
}

func (a *mcpAgent) try(ctx context.Context, tool string, arguments fields) (answer mcpAnswer, err error) {
	result, err := a.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return answer, err
	}
	if len(result.Content) != 1 || result.StructuredContent != nil {
		a.t.Errorf("%s answers with %d contents and the structure %v, want one text", tool, len(result.Content), result.StructuredContent)
	}
	if answer.text, answer.refused = result.Content[0].(*mcp.TextContent).Text, result.IsError; !answer.refused {
		err = json.Unmarshal([]byte(answer.text), &answer)
	}
	return answer, err
}

func (a *mcpAgent) call(tool string, arguments fields) mcpAnswer {
	a.t.Helper()
	answer, err := a.try(a.t.Context(), tool, arguments)
	if err != nil || answer.refused {
		a.t.Fatalf("%s %.300s: %v %s", tool, arguments.json(), err, answer.text)
	}
	return answer
}

func (a *mcpAgent) refuses(tool string, arguments fields, words ...string) {
	a.t.Helper()
	answer, err := a.try(a.t.Context(), tool, arguments)
	if err != nil || !answer.refused || says(answer.text, words...) != nil {
		a.t.Errorf("%s %.300s answers %v %s, want a tool's error with %q", tool, arguments.json(), err, answer.text, words)
	}
}

// postMCP sends one message as a client without the SDK would. The headers are names and values in turn.
func (c apiCaller) postMCP(ctx context.Context, message string, headers ...string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.base+"/mcp", strings.NewReader(message))
	if err != nil {
		return 0, "", err
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text), err
}

func (d *deployment) mcpKey(owner string, flags ...string) issuedKey {
	d.t.Helper()
	return issuedKeyIn(d.t, d.cli(append([]string{"keys", "create", "--owner", owner, "--source", "*", "--json"}, flags...)...))
}
