package webhook

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/eep-stream/eep-stream/internal/rawjson"
	"github.com/eep-stream/eep-stream/internal/signature"
)

const (
	// maxJoinedBody is the size up to which a body is copied out of its events. net/http sends such a
	// copy in one write with the headers, and thousands of them are still small.
	maxJoinedBody = 4 << 10
	chunkBytes    = 64 << 10
	maxTraceState = 512
)

var (
	typeJSON       = []string{"application/json"}
	typeStructured = []string{"application/cloudevents+json"}
	typeBatch      = []string{"application/cloudevents-batch+json"}

	chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

	traceParent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-[!-~]{1,200})?$`)
	traceState  = regexp.MustCompile(`^[ ,]*([a-z0-9][a-z0-9_*/@-]*=[ -+\--<>-~]*[!-+\--<>-~] *(,[ ,]*|$))+$`)
)

// content gives a body from its start each time that it is opened: once to sign it, once to send it.
type content interface {
	open() io.Reader
}

// message is a signed request but for its address. It has a joined body or a streamed one.
type message struct {
	header   http.Header
	length   int64
	joined   []byte
	streamed content
}

func newMessage(b Batch, id string, now time.Time) message {
	m := message{header: b.Endpoint.header()}
	m.streamed = format(b, m.header)
	if !b.Endpoint.Batched {
		addTraceHeaders(m.header, b.Events[0].Envelope)
	}
	timestamp := strconv.FormatInt(now.Unix(), 10)
	signer := signature.New(b.Endpoint.keys, id, timestamp)
	m.measureAndSign(signer)

	values := []string{id, timestamp, signer.Header()}
	m.header["webhook-id"] = values[0:1]
	m.header["webhook-timestamp"] = values[1:2]
	m.header["webhook-signature"] = values[2:3]
	return m
}

func (m *message) measureAndSign(signer signature.Signer) {
	chunk := chunks.Get().(*[chunkBytes]byte)
	defer chunks.Put(chunk)
	body := m.streamed.open()
	// Content is in memory and was checked, so the only error is its end.
	for err := error(nil); err == nil; {
		var n int
		n, err = io.ReadFull(body, chunk[:])
		signer.Add(chunk[:n])
		m.length += int64(n)
	}
	if m.length <= maxJoinedBody {
		m.joined, m.streamed = bytes.Clone(chunk[:m.length]), nil
	}
}

// format returns the body of b and adds the headers that describe it.
func format(b Batch, header http.Header) content {
	strict := b.Endpoint.Format == formatStrict
	switch {
	case b.Endpoint.Batched:
		header["Content-Type"] = typeBatch
	case b.Endpoint.Format == formatBinary:
		return binaryContent(b.Events[0].Envelope, header)
	case strict:
		header["Content-Type"] = typeStructured
	default:
		header["Content-Type"] = typeJSON
	}
	return &envelopes{events: b.Events, array: b.Endpoint.Batched, strict: strict}
}

func addTraceHeaders(header http.Header, envelope []byte) {
	// Most events have no trace, and this search is much cheaper than walking them.
	if !bytes.Contains(envelope, []byte("parent\"")) {
		return
	}
	var parent, state []byte
	for member := range rawjson.Members(envelope) {
		switch string(member.Name) {
		case "traceparent":
			parent = rawjson.Text(member.Value)
		case "tracestate":
			state = rawjson.Text(member.Value)
		}
	}
	if !wellFormedTraceParent(parent) {
		return
	}
	header["Traceparent"] = []string{string(parent)}
	if len(state) <= maxTraceState && traceState.Match(state) {
		header["Tracestate"] = []string{string(state)}
	}
}

// wellFormedTraceParent follows W3C Trace Context: only versions after 00 may have further fields.
func wellFormedTraceParent(parent []byte) bool {
	if !traceParent.Match(parent) {
		return false
	}
	version, traceID, spanID := string(parent[:2]), parent[3:35], parent[36:52]
	return version != "ff" && (version != "00" || len(parent) == 55) &&
		len(bytes.Trim(traceID, "0")) > 0 && len(bytes.Trim(spanID, "0")) > 0
}
