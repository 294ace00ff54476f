package partition

import (
	"cmp"
	"math"
	"slices"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/shape"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// Scratch memory is outside the buffer, so it is let go after a result that is larger than this.
const maxKeptScratch = 256 << 10

// shaping is the scratch memory for giving one event to the lanes that have fields or a template.
type shaping struct {
	takers []taker
	shapes []*shape.Shape
	shaper shape.Shaper
	// origin is that of the whole event, and origins has those made for its takers so far.
	origin  outbound.Origin
	origins []madeOrigin
}

type madeOrigin struct {
	needs  outbound.Needs
	origin outbound.Origin
}

// originFor walks the envelope once for each kind of needs, however many shapes have it.
func (s *shaping) originFor(needs outbound.Needs, r *event.Record, whole *lane.Event) outbound.Origin {
	if needs == 0 {
		return whole.Origin
	}
	for _, made := range s.origins {
		if made.needs == needs {
			return made.origin
		}
	}
	origin := outbound.MakeOrigin(nil, needs, whole.Envelope, r.Headers)
	s.origins = append(s.origins, madeOrigin{needs, origin})
	return origin
}

// taker is a lane that wants the event. Those with the same shape and needs keep the same bytes.
type taker struct {
	shape *table.Shape
	needs outbound.Needs
	lane  *trackedLane
}

func compareTakers(a, b taker) int {
	return cmp.Or(cmp.Compare(a.shape.Rank, b.shape.Rank), cmp.Compare(a.needs, b.needs))
}

// leading counts the takers up to the first that differs from the first.
func leading(takers []taker, alike func(a, b taker) bool) int {
	n := 1
	for n < len(takers) && alike(takers[0], takers[n]) {
		n++
	}
	return n
}

func sameShape(a, b taker) bool { return a.shape == b.shape }
func sameNeeds(a, b taker) bool { return a.needs == b.needs }

// allowance bounds the memory of all the forms of one event together, as admitEvent does that of a whole one.
// Without it, a thousand templates would take a thousand times what was admitted.
type allowance struct {
	pool *readerPool
	room int64
	// extra is what may still be taken though the pool has no room for it.
	extra int64
	// refused is the size of the first form that did not fit.
	refused int64
}

func (a *allowance) left() int64 { return max(a.room-a.pool.Used, a.extra) }

// offerShaped gives the event to the takers, shaped once for each shape. A lane for whose form there is no room falls
// behind, so that the reader and the other lanes go on.
func (m *Machine) offerShaped(r *event.Record, whole *lane.Event, a *allowance) {
	s := &m.shaping
	slices.SortFunc(s.takers, compareTakers)
	for rest := s.takers; len(rest) > 0; rest = rest[leading(rest, sameShape):] {
		s.shapes = append(s.shapes, rest[0].lane.Route().CompiledShape())
	}
	scan := shape.NewScan(whole.Envelope, s.shapes...)
	for i, rest := 0, s.takers; len(rest) > 0; i++ {
		n := leading(rest, sameShape)
		m.offerInShape(rest[:n], scan, i, r, whole, a)
		rest = rest[n:]
	}
	scan.Close()
	clear(s.takers)
	clear(s.shapes)
	clear(s.origins)
	s.takers, s.shapes, s.origins = s.takers[:0], s.shapes[:0], s.origins[:0]
	if a.refused > 0 {
		m.awaitRoom(r.Offset, int64(len(whole.Envelope))+a.refused)
	}
}

func (m *Machine) offerInShape(takers []taker, scan shape.Scan, index int, r *event.Record, whole *lane.Event, a *allowance) {
	s := &m.shaping
	limit := math.MaxInt
	if s.shapes[index].IsTemplate() {
		limit = outbound.TemplateLimit(&m.cfg.Decoder)
	}
	most := limit
	// One refusal is enough to learn what to ask for. The others need not be made in full, only to be dropped.
	if a.refused > 0 && !slices.ContainsFunc(takers, func(t taker) bool { return t.lane.Reloads(r.Offset) }) {
		most = int(min(int64(limit), a.left()))
	}
	body, err := scan.Apply(&s.shaper, index, most)
	switch {
	case err == nil:
		for len(takers) > 0 {
			n := leading(takers, sameNeeds)
			origin := s.originFor(takers[0].needs, r, whole)
			m.offerForm(takers[:n], whole.Shaped(body, origin, n, a.room-a.pool.Used), a)
			takers = takers[n:]
		}
	case most == limit:
		m.refuseTooLarge(takers, r, limit, whole.Read)
	default:
		for _, t := range takers {
			t.lane.FallBehind(r.Offset)
			m.touch(t.lane)
		}
	}
	if err != nil || len(body) > maxKeptScratch {
		s.shaper = shape.Shaper{}
	}
}

func (m *Machine) offerForm(takers []taker, e lane.Event, a *allowance) {
	size, used := int64(len(e.Envelope)+len(e.Origin)+len(e.ID)), a.pool.Used
	fits := size <= a.left()
	for _, t := range takers {
		l := t.lane
		// It is asked again, as the size decides where a restored batch ends.
		switch want, _ := l.Offer(&e); {
		case want != lane.Keep:
		case fits || l.Reloads(e.Offset):
			if !l.Take(&e) {
				continue
			}
		default:
			l.FallBehind(e.Offset)
			a.refused = cmp.Or(a.refused, size)
		}
		m.touch(l)
	}
	a.extra -= a.pool.Used - used
}

// awaitRoom makes the catch-up reader wait at the offset for that much room, or for a loan, as it does for a large
// event. Otherwise a lane whose form is larger than its partition's share would read the event again for ever.
func (m *Machine) awaitRoom(offset, size int64) {
	// There is one place, and lanes that took it from each other would all starve.
	if large := &m.buffer.catchUp.large; large.size == 0 || !m.NeedsRead(large.offset, large.offset+1) {
		large.offset, large.size = offset, size
	}
}

func (m *Machine) refuseTooLarge(takers []taker, r *event.Record, limit int, now lane.Time) {
	letter := outbound.DeadLetter{Record: *r, Code: outbound.CodeTemplateTooLarge, Reason: outbound.TemplateTooLarge(limit)}
	for _, t := range takers {
		l := t.lane
		letter.Subscription = l.Route().ID
		switch {
		case !l.TooLarge(r.Offset):
		case m.effects.DeadLetter(letter):
			l.PassTooLarge(r.Offset)
		default:
			l.PostponeTooLarge(r.Offset, now.Add(lettersRetryAfter))
		}
		m.touch(l)
	}
}
