package table

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"runtime"
	"sync"
	"weak"

	"github.com/eep-stream/eep-stream/internal/shape"
	"github.com/eep-stream/eep-stream/state"
)

// Shape is a subscription's fields or template. Subscriptions that spell them alike have the same *Shape,
// so that an event is shaped once for them all. It never changes.
type Shape struct {
	compiled *shape.Shape
	// Rank puts shapes in an order that is the same in every run. Two may have the same.
	Rank uint64

	fields   []string
	template json.RawMessage
}

type shapeDigest [sha256.Size]byte

// shapesInUse forgets a shape once no record has it. It is by digest, as a template can be long.
var shapesInUse = struct {
	sync.Mutex
	byDigest map[shapeDigest]weak.Pointer[Shape]
}{byDigest: make(map[shapeDigest]weak.Pointer[Shape])}

// shapeOf returns nil for a subscription that is sent whole events. The subscription must have been parsed.
func shapeOf(s *state.Subscription) *Shape {
	if s.Fields == nil && s.Template == nil {
		return nil
	}
	text := binary.AppendUvarint(nil, uint64(len(s.Fields)))
	for _, path := range s.Fields {
		text = append(binary.AppendUvarint(text, uint64(len(path))), path...)
	}
	digest := shapeDigest(sha256.Sum256(append(text, s.Template...)))

	shapesInUse.Lock()
	defer shapesInUse.Unlock()
	if known := shapesInUse.byDigest[digest].Value(); known != nil {
		return known
	}
	compiled, err := shape.Compile(s.Fields, s.Template)
	if err != nil {
		// Going on would send whole events to a subscriber that must get only a part.
		panic("table: a parsed subscription has a shape that does not compile: " + err.Error())
	}
	made := &Shape{compiled: compiled, Rank: binary.BigEndian.Uint64(digest[:]), fields: s.Fields, template: s.Template}
	shapesInUse.byDigest[digest] = weak.Make(made)
	runtime.AddCleanup(made, forgetShape, digest)
	return made
}

func forgetShape(digest shapeDigest) {
	shapesInUse.Lock()
	defer shapesInUse.Unlock()
	// An equal one may have been made since.
	if shapesInUse.byDigest[digest].Value() == nil {
		delete(shapesInUse.byDigest, digest)
	}
}

// Apply returns what is sent for an envelope. A nil Shape leaves it whole. See [shape.Shaper.Apply].
func (s *Shape) Apply(shaper *shape.Shaper, envelope []byte, maxBytes int) ([]byte, error) {
	if s == nil {
		return envelope, nil
	}
	return shaper.Apply(s.compiled, envelope, maxBytes)
}
