package table

import (
	"hash/maphash"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/state"
)

// packedRecord is the compact form of a valid Record. It never changes once it is in the table.
type packedRecord struct {
	offset int64
	time   time.Time
	value  []byte
	// settings is shared with other records. It lacks the id, the headers and the ownTexts.
	settings *state.Subscription
	headers  map[string]string
	// texts joins the ownTexts and the scope, and ends says where each but the last ends.
	texts string
	ends  [ownTextCount]uint32

	// shape is nil for whole events.
	shape *Shape

	selector filter.Selector
	// digest is the selector's.
	digest [16]byte
	// size is that of the record's value, which bounds the work of indexing it.
	size int32
	seal seal.Form
}

const (
	ownerText, urlText, ownTextCount = 0, 1, 5
	scopeText                        = ownTextCount
)

// ownTexts lists the fields that tend to differ from one subscription to the next.
func ownTexts(s *state.Subscription) [ownTextCount]*string {
	return [...]*string{ownerText: &s.Owner, urlText: &s.DeliveryURL, &s.DeliverySecret, &s.PreviousDeliverySecret, &s.SourceDID}
}

type settingsKind struct {
	format, tier, startFrom, onExhausted  string
	batchSize, batchWait, window, seconds int
	paused, seeks, credentials, unique    bool
	shape                                 *Shape
}

func (t *Table) pack(r *Record, selector *filter.Selector, size int) *packedRecord {
	rest := *r.Subscription
	p := &packedRecord{
		offset: r.Offset, time: r.Time, value: r.Value, headers: rest.Headers, selector: *selector, digest: selector.Digest(), size: int32(size), seal: r.Seal,
	}
	texts := [ownTextCount + 1]string{scopeText: r.Scope}
	end := 0
	for i, field := range ownTexts(&rest) {
		texts[i], *field = *field, ""
		end += len(texts[i])
		p.ends[i] = uint32(end)
	}
	p.texts = strings.Join(texts[:], "")
	rest.ID, rest.Headers = "", nil
	if p.shape = shapeOf(&rest); p.shape != nil {
		rest.Fields, rest.Template = p.shape.fields, p.shape.template
	}
	p.settings = t.sharedSettings.share(settingsKind{
		rest.DeliveryFormat, rest.Tier, rest.StartFrom, rest.OnExhausted,
		rest.MaxBatchSize, *rest.MaxBatchWaitMS, rest.MaxInFlightPerPartition, rest.LeaseSeconds, rest.Paused, rest.Seek != nil,
		rest.OAuth2 != nil || rest.TLS != nil, rest.WebhookID != "", p.shape,
	}, rest)
	return p
}

func (p *packedRecord) unpack(id string, s *state.Subscription) {
	*s = *p.settings
	s.ID, s.Headers = id, p.headers
	for i, field := range ownTexts(s) {
		*field = p.text(i)
	}
}

// text returns one of the ownTexts, or the scope.
func (p *packedRecord) text(i int) string {
	start, end := 0, len(p.texts)
	if i > 0 {
		start = int(p.ends[i-1])
	}
	if i < len(p.ends) {
		end = int(p.ends[i])
	}
	if start == end {
		return "" // an empty part would still be a pointer for the collector to follow
	}
	return p.texts[start:end]
}

// sharer lets equal values share one copy. It remembers the last value of each kind, and compares whole
// values: a field that the kind leaves out, or that is added later, can cost memory but is never lost.
type sharer[Kind comparable, T any] struct {
	last [256]atomic.Pointer[T]
}

var kindSeed = maphash.MakeSeed()

func (s *sharer[Kind, T]) share(kind Kind, value T) *T {
	slot := &s.last[maphash.Comparable(kindSeed, kind)%uint64(len(s.last))]
	if last := slot.Load(); reflect.DeepEqual(last, &value) {
		return last
	}
	slot.Store(&value)
	return &value
}
