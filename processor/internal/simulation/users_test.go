package simulation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/state"
)

const (
	colours    = 3
	allColours = 1<<colours - 1
	// steadyID always answers at once and never changes: whatever delays it is somebody else's doing.
	steadyID       = "steady"
	revisionHeader = "X-Revision"
	// privateID moves to an address that only some nodes may call.
	privateID, privateAddress = "e", "10.0.0.5"
)

type mood int

const (
	prompt mood = iota
	slow
	flaky
	down
	hanging
	unreachable
	gone
	// choosy refuses what pickyID does, whatever its record says, and throttling answers many requests with 429.
	choosy
	throttling
)

type subscriber struct {
	record state.Subscription
	// colours has a bit for each colour that the record selects.
	colours int
	form    *form
	mood    mood
	// failed means that it has ever failed a request.
	failed bool
}

// users produce events, write subscriptions and answer requests.
type users struct {
	w           *world
	subscribers []*subscriber
	byID        map[string]*subscriber
}

func (u *users) init(w *world) {
	u.w, u.byID = w, make(map[string]*subscriber)
	u.produce(w.rand.IntN(40))
	for _, id := range []string{steadyID, pickyID, "a", "b", "c", "d", privateID} {
		s := &subscriber{record: state.Subscription{
			ID: id, DeliveryURL: "https://example.com/" + id, DeliverySecret: "a-secret-of-the-simulation",
		}}
		u.subscribers, u.byID[id] = append(u.subscribers, s), s
		u.reshape(s)
		u.reselect(s)
		u.reform(s)
		switch r := &s.record; id {
		case steadyID:
			r.MaxBatchSize, r.MaxInFlightPerPartition, r.MaxBatchBytes, r.MaxRequestsPerSecond = 50, 1, 0, 0
			s.setForm(pick(w, wholeForm, wholeForm, colourForm, lineForm))
		case pickyID:
			r.MaxBatchSize, r.MaxBatchBytes, r.MaxRequestsPerSecond = pick(w, 10, 50), 0, pick[float64](w, 0, 0, 30)
			r.SplitOn, r.OnExhausted, s.mood = splitStatuses, state.DeadLetter, choosy
		}
		if id == steadyID || id == pickyID || w.chance(0.6) {
			u.write(s, w.now)
		}
	}
}

func (u *users) changing() []*subscriber { return u.subscribers[2:] }

func (u *users) act() {
	w := u.w
	if w.chance(0.3) {
		u.produce(1)
	}
	if w.chance(0.005) {
		u.produce(120)
	}
	if w.chance(0.015) {
		s := pick(w, u.changing()...)
		s.mood = pick(w, prompt, prompt, prompt, prompt, slow, flaky, flaky, down, down, hanging, unreachable, gone, choosy, choosy, throttling, throttling)
	}
	if w.chance(0.02) {
		u.test(pick(w, u.changing()...))
	}
	for w.chance(0.03) {
		s := pick(w, u.changing()...)
		u.change(s)
		for w.chance(0.25) {
			u.change(s)
		}
	}
}

var padding = strings.Repeat("x", 2000)

func (u *users) produce(n int) {
	w := u.w
	for range n {
		p := int32(w.rand.IntN(partitions))
		r := logged{Record: event.Record{Offset: w.kafka.end(p), Time: w.now}, colour: w.rand.IntN(colours), poison: w.chance(0.03)}
		r.Topic, r.Partition = placeOf(p)
		switch {
		case w.chance(0.02):
			r.kind, r.Value = bad, []byte(`{"id":`)
		case w.chance(0.02):
			r.kind = empty
		case w.chance(0.05):
			r.kind = marker
		default:
			r.padding = pick(w, 0, 100, 400, 400, 2000)
			if w.chance(0.3) {
				r.Headers = traceHeaders(&r)
			}
			r.Value = fmt.Appendf(nil, `{"id":"%d-%d","source":"s","type":"t","data":{"colour":%d,"padding":"%s"}}`,
				p, r.Offset, r.colour, padding[:r.padding])
		}
		w.kafka.events[p] = append(w.kafka.events[p], r)
	}
}

func (u *users) reshape(s *subscriber) {
	w, r := u.w, &s.record
	r.MaxBatchSize, r.MaxBatchWaitMS = pick(w, 1, 3, 10, 50), new(pick(w, 0, 100, 600))
	r.MaxBatchBytes, r.MaxInFlightPerPartition = pick(w, 0, 1024, 4096), pick(w, 1, 1, 1, 4)
	r.OnExhausted, r.StartFrom = pick(w, "hold", "hold", "dead_letter"), pick(w, state.Now, state.Now, state.Earliest)
	r.SplitOn, r.MaxRequestsPerSecond = pick(w, nil, splitStatuses), pick(w, 0, 0, 0, 0.7, 5, 20, 200)
}

func (u *users) reselect(s *subscriber) {
	s.colours = 1 + u.w.rand.IntN(allColours)
	var values []string
	for colour := range colours {
		if s.colours&(1<<colour) != 0 {
			values = append(values, strconv.Itoa(colour))
		}
	}
	s.record.Selection = filter.Selection{EventTypes: []string{"t"}, Filter: &filter.Filter{Match: "all", Conditions: []filter.Condition{
		{Path: "data.colour", Op: "in", Value: json.RawMessage("[" + strings.Join(values, ",") + "]")},
	}}}
}

func (u *users) change(s *subscriber) {
	w, r := u.w, &s.record
	at := w.now
	r.LeaseSeconds = 0
	switch w.rand.IntN(14) {
	case 0:
		u.append(r.ID, nil, at)
		w.account.deleted(r.ID)
		r.Seek = nil
		return
	case 1:
		u.append(r.ID, []byte(`{"filters":{}}`), at)
		return
	case 2, 3:
		u.reselect(s)
	case 4:
		u.reshape(s)
	case 5:
		r.Paused = true
	case 6:
		r.Seek = &state.Seek{ID: strconv.FormatInt(w.kafka.subscriptions.end, 10), To: pick(w, state.Now, state.Earliest)}
	case 7:
		r.DeliveryURL += "x"
	case 8:
		if w.account.lives[r.ID] != nil {
			// The shortest lease is longer than a run, so the record is dated back.
			r.LeaseSeconds, at = 300, at.Add(-299*time.Second)
		}
	case 9, 10:
		u.reform(s)
	default:
		r.Paused = false
	}
	u.write(s, at)
}

func (u *users) write(s *subscriber, at time.Time) {
	s.record.Headers = map[string]string{revisionHeader: strconv.FormatInt(u.w.kafka.subscriptions.end, 10)}
	record, a := s.record, &u.w.account
	// A record that is refused neither creates nor seeks, which the account would not know.
	if record.ID == privateID && a.lives[record.ID] != nil && (record.Seek == nil || record.Seek.ID == a.seekIDs[record.ID]) {
		record.DeliveryURL = strings.Replace(record.DeliveryURL, "example.com", privateAddress, 1)
	}
	value, err := json.Marshal(&record)
	if err != nil {
		u.w.fail("%v", err)
	}
	u.w.account.written(s, u.append(s.record.ID, value, at))
}

func (u *users) append(id string, value []byte, at time.Time) int64 {
	k := &u.w.kafka
	k.endsAt = append(k.endsAt, [partitions]int64{k.end(0), k.end(1), k.end(2)})
	u.w.note("record", "%d %s %s", k.subscriptions.end, id, value)
	return k.subscriptions.append(id, value, at)
}

// endFaults makes every endpoint answer, and every subscription that exists active.
func (u *users) endFaults() {
	for _, s := range u.changing() {
		s.mood, s.record.Paused, s.record.LeaseSeconds = prompt, false, 0
		if s.record.MaxRequestsPerSecond > 0 {
			s.record.MaxRequestsPerSecond = 200
		}
	}
	// Requests that are already open, or failures not yet reported, could pause what is resumed too early.
	for range int(2 * timeout / tick) {
		u.w.step()
	}
	for _, s := range u.changing() {
		if u.w.account.lives[s.record.ID] != nil {
			u.write(s, u.w.now)
		}
	}
}

const timeout = 2 * time.Second

// answer decides a request's fate: how it ends, when, and whether its body is ever taken.
func (u *users) answer(b *outbound.Batch) (result outbound.Result, written bool) {
	w, id := u.w, b.Endpoint.SubscriptionID
	result = outbound.Result{StatusCode: http.StatusOK, Duration: w.upTo(30 * time.Millisecond)}
	switch m := u.byID[id].mood; {
	case m == slow:
		result.Duration = w.upTo(1500 * time.Millisecond)
	case m == down || (m == flaky && w.chance(0.5)):
		result.StatusCode = pick(w, 500, 401, 302, 503)
		if result.StatusCode == 503 {
			result.RetryAfter = w.upTo(time.Second)
		}
	case m == hanging || m == unreachable:
		return outbound.Result{Err: "timed out", Duration: timeout}, m == hanging
	case m == choosy:
		result.StatusCode = cmp.Or(u.refusal(b), http.StatusOK)
	case m == throttling && w.chance(0.3):
		result.StatusCode, result.RetryAfter = http.StatusTooManyRequests, w.upTo(3*time.Second)
	case m == gone:
		result.StatusCode = http.StatusGone
	}
	return result, true
}
