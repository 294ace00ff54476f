package webhook

import (
	"io"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
)

var (
	openArray  = []byte("[")
	closeArray = []byte("]")
	comma      = []byte(",")
)

// envelopes is the body of the structured, strict and batch formats. It reads straight from the
// events, which many requests may share.
type envelopes struct {
	events        []outbound.Event
	array, strict bool

	nextEvent int
	// pieces[nextPiece:] is what remains of the current event, or run of events.
	pieces    [][]byte
	nextPiece int
	fewPieces [3][]byte
	rewriter  *strictRewriter
}

// open ends an earlier reading.
func (r *envelopes) open() io.Reader {
	r.nextEvent, r.pieces, r.nextPiece = 0, r.fewPieces[:0], 0
	return r
}

func (r *envelopes) sizeHint() int {
	size := 0
	for _, e := range r.events {
		size += len(e.Envelope)
	}
	if r.array {
		size += len(r.events) + 1
	}
	if r.strict {
		size += len(r.events) * outbound.StrictGrowth
	}
	return size
}

func (r *envelopes) Read(p []byte) (int, error) {
	n := 0
	for {
		if r.nextPiece == len(r.pieces) {
			if r.nextEvent == len(r.events) {
				return n, io.EOF
			}
			r.advance()
		}
		piece := r.pieces[r.nextPiece]
		copied := copy(p[n:], piece)
		n += copied
		if copied < len(piece) {
			r.pieces[r.nextPiece] = piece[copied:]
			return n, nil
		}
		r.nextPiece++
	}
}

func (r *envelopes) advance() {
	r.pieces, r.nextPiece = r.pieces[:0], 0
	if r.nextEvent > 0 {
		r.pieces = append(r.pieces, comma)
	} else if r.array {
		r.pieces = append(r.pieces, openArray)
	}
	envelope := r.events[r.nextEvent].Envelope
	if r.strict {
		if r.rewriter == nil {
			r.rewriter = &strictRewriter{}
		}
		r.pieces = r.rewriter.appendPieces(r.pieces, envelope)
	} else {
		for r.nextEvent+1 < len(r.events) && r.events[r.nextEvent+1].Follows {
			r.nextEvent++
			envelope = envelope[:len(envelope)+len(comma)+len(r.events[r.nextEvent].Envelope)]
		}
		r.pieces = append(r.pieces, envelope)
	}
	r.nextEvent++
	if r.array && r.nextEvent == len(r.events) {
		r.pieces = append(r.pieces, closeArray)
	}
}
