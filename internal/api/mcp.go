package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// mcpRoutes are long calls, as a tool may wait for events.
var mcpRoutes = []route{{http.MethodPost, "/mcp", withParameters(serveMCP)}}

// callKey is how a tool finds its call. The SDK hands on nothing of a request but its headers and its context's values.
type callKey struct{}

func serveMCP(ctx context.Context, c call) error {
	// MCP requires a check of Origin.
	if new(http.CrossOriginProtection).Check(c.Request) != nil {
		return refuse(http.StatusForbidden, "a web page of another origin may not call this: use an MCP client, which sends no Origin header")
	}
	// A batch would be many calls for the price of one. MCP dropped batches in its revision of 2025-06-18.
	if bytes.HasPrefix(jsonscan.Trim(c.body), []byte("[")) {
		return refuse(http.StatusBadRequest, "a JSON-RPC batch is not taken: send each message in a request of its own")
	}
	r := c.WithContext(context.WithValue(ctx, callKey{}, c))
	r.Body = io.NopCloser(bytes.NewReader(c.body))
	mcpHandler().ServeHTTP(c.w, r)
	return nil
}

var mcpHandler = sync.OnceValue(func() http.Handler {
	about := &mcp.Implementation{Name: "eep-stream", Version: "(devel)"}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		about.Version = info.Main.Version
	}
	server := mcp.NewServer(about, &mcp.ServerOptions{
		Instructions: mcpInstructions,
		// Without listChanged, no client holds a request open to hear of changes, which no limit would count.
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	for _, t := range tools {
		// The SDK's typed tools would pass numbers through float64, and send each result twice.
		server.AddTool(t.declaration(), t.handle)
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless:    true,
		JSONResponse: true,
		// That check refuses a public Host on a loopback address, which is just what a reverse proxy sends. It is for servers
		// that trust their network. Here every request needs a key, which a page that rebinds a name does not have.
		DisableLocalhostProtection: true,
	})
})

// tool is one MCP tool.
type tool struct {
	name, description string
	hints             mcp.ToolAnnotations
	parameters        []toolParameter
	required          []string
	// passesOn means that manage judges the arguments, which may be more than the parameters.
	passesOn bool
	// waits means that it is not held to manage.CallTimeout.
	waits bool
	// run returns JSON.
	run func(context.Context, manage.Caller, *toolArguments) (string, error)
}

// toolParameter is an argument's name and its JSON Schema.
type toolParameter struct {
	name   string
	schema toolSchema
}

// toolSchema is the part of JSON Schema that every model's tool calling takes: it has no references or alternatives.
type toolSchema struct {
	Type        string                `json:"type,omitempty"`
	Description string                `json:"description,omitempty"`
	Enum        []string              `json:"enum,omitempty"`
	Items       *toolSchema           `json:"items,omitempty"`
	Properties  map[string]toolSchema `json:"properties,omitempty"`
	Required    []string              `json:"required,omitempty"`
}

func (t tool) declaration() *mcp.Tool {
	input := toolSchema{Type: "object", Properties: make(map[string]toolSchema), Required: t.required}
	for _, p := range t.parameters {
		input.Properties[p.name] = p.schema
	}
	return &mcp.Tool{Name: t.name, Description: t.description, InputSchema: input, Annotations: &t.hints}
}

// handle answers a refusal as a result, since a client shows the model only those, and not the protocol's errors.
func (t tool) handle(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	c := ctx.Value(callKey{}).(call)
	text, err := t.answer(c, request.Params.Arguments)
	if err != nil {
		text = toolRefusal(c.server.problemFor(c.Request, err))
	}
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: err != nil}, nil
}

func (t tool) answer(c call, raw json.RawMessage) (text string, err error) {
	// The SDK calls this on a goroutine of its own, where net/http would not keep a panic from ending the processor.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the tool %s panicked: %v\n%s", t.name, cause, debug.Stack())
		}
	}()
	arguments, err := t.parseArguments(raw)
	if err != nil {
		return "", err
	}
	// Unlike the SDK's context, the request's ends when the client leaves.
	ctx := c.Context()
	if !t.waits {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, manage.CallTimeout)
		defer cancel()
	}
	return t.run(ctx, c.caller, arguments)
}

func toolRefusal(p problemBody) string {
	text := p.Code + ": " + p.Message
	if p.retryAfter > 0 {
		text += " (retry after " + wholeSeconds(p.retryAfter) + " s)"
	}
	return text
}

// toolJSON leaves < and > as they are, as a model pays for every escape.
func toolJSON[T any](result T) (string, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(result)
	return string(bytes.TrimSpace(text.Bytes())), err
}
