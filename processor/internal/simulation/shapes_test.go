package simulation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/state"
)

// form is a subscription's fields or template, with what it must be sent. That is worked out without the shape package.
type form struct {
	fields   []string
	template string
	body     func(r *logged) string
}

var (
	wholeForm  = &form{body: func(r *logged) string { return string(r.Value) }}
	colourForm = &form{fields: []string{"data.colour", "data.absent"}, body: func(r *logged) string {
		return fmt.Sprintf(`{"id":%q,"source":"s","type":"t","data":{"colour":%d}}`, r.id(), r.colour)
	}}
	lineForm = &form{template: `["event {{id}}","{{data.colour}}"]`, body: func(r *logged) string {
		return fmt.Sprintf(`["event %s",%d]`, r.id(), r.colour)
	}}
)

// growingForm repeats the padding. Six times makes some events too large on every node, and more on those with a low limit.
func growingForm(label string, times int) *form {
	return &form{
		template: fmt.Sprintf(`{%q:"{{id}} %s"}`, label, strings.Repeat("{{data.padding}}", times)),
		body: func(r *logged) string {
			return fmt.Sprintf(`{%q:"%s %s"}`, label, r.id(), strings.Repeat("x", times*r.padding))
		},
	}
}

func (r *logged) id() string { return fmt.Sprintf("%d-%d", numberOf(r.Topic, r.Partition), r.Offset) }

func (s *subscriber) setForm(f *form) {
	s.form, s.record.Fields, s.record.Template = f, f.fields, nil
	if f.template != "" {
		s.record.Template = json.RawMessage(f.template)
	}
}

func (u *users) reform(s *subscriber) {
	w := u.w
	s.setForm(pick(w, wholeForm, wholeForm, wholeForm, colourForm, lineForm, growingForm("all", 3), growingForm(s.record.ID, pick(w, 3, 6))))
	s.record.WebhookID = pick(w, "", state.WebhookIDUnique)
}

func traceOf(r *logged) string {
	return fmt.Sprintf("00-%032x-%016x-01", r.Offset+1, numberOf(r.Topic, r.Partition)+1)
}

func traceHeaders(r *logged) []event.Header {
	return []event.Header{{Key: "traceparent", Value: []byte(traceOf(r))}}
}

// checkOrigin holds that what a request's headers are made from outlasts shaping, splits and reading again.
func (a *account) checkOrigin(v version, b *outbound.Batch) {
	first, want := &a.w.kafka.events[numberOf(b.Topic, b.Partition)][b.Events[0].Offset], ""
	if v.record.MaxBatchSize == 1 && first.Headers != nil {
		a.w.seen["trace"]++
		want = traceOf(first)
	}
	if got, _ := b.Trace(); string(got) != want {
		a.w.fail("%s is sent %s with the traceparent %q", v.record.ID, first.id(), got)
	}
	for _, e := range b.Events {
		if v.record.WebhookID == state.WebhookIDUnique && string(b.Source(e)) != "s" {
			a.w.fail("%s is sent %s with the source %q", v.record.ID, e.ID, b.Source(e))
		}
	}
}

// checkTooLarge holds that such a letter is for a result over the limit, and comes once.
func (a *account) checkTooLarge(o *owner, letter outbound.DeadLetter) {
	w, id := a.w, letter.Subscription
	r := &w.kafka.events[o.partition][letter.Record.Offset]
	e, _ := o.node.table.Get(id)
	v, l := a.versions[e.Route().Revision], a.byEpoch[e.Route().Epoch]
	w.note("template too large", "%s %s", id, r.id())
	if l == nil || !slices.ContainsFunc(l.versions, func(other version) bool { return other.revision == v.revision && other.active }) {
		w.fail("%s has a dead letter by record %d, which was never active", id, v.revision)
	}
	if size := len(v.form.body(r)); size <= o.node.settings.maxEventBytes || v.colours&(1<<r.colour) == 0 {
		w.fail("%s is a dead letter of %s, though its result has %d bytes or it is not selected", r.id(), id, size)
	}
	if h := a.history(o, l.epoch); !o.zombie() {
		if r.Offset < h.tooLargeEnd {
			w.fail("%s is a dead letter of %s again, with no crash since", r.id(), id)
		}
		h.tooLargeEnd = r.Offset + 1
	}
}
