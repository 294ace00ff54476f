package integration

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// grantReading is a random selection and position, which a page, a poll, a stream or a tool can be asked for.
type grantReading struct {
	selection, position fields
	forbidden           bool
	// hidden is a mark in it that the key may not learn.
	hidden string
}

func grantQuery(parts ...fields) string {
	query := url.Values{}
	for _, part := range parts {
		for name, value := range part {
			switch value := value.(type) {
			case fields:
				query.Set(name, string(value.json()))
			case []string:
				query.Set(name, strings.Join(value, ","))
			default:
				query.Set(name, fmt.Sprint(value))
			}
		}
	}
	return "?" + query.Encode()
}

// someEvent picks one that the key may not learn half of the time, whether or not the reading would select it.
func (w *grantWorld) someEvent(k *grantKey, r *grantReading, part func(*grantEvent) string) string {
	return w.someEventOf(w.events, k, r, part)
}

func (w *grantWorld) someEventOf(events []*grantEvent, k *grantKey, r *grantReading, part func(*grantEvent) string) string {
	wantHidden := r.hidden == "" && w.oneIn(2)
	candidates := slices.DeleteFunc(slices.Clone(events), func(e *grantEvent) bool { return k.mayLearn(&grantMark{event: e}) == wantHidden })
	if len(candidates) == 0 && len(events) == 0 {
		return w.someEvent(k, r, part)
	} else if len(candidates) == 0 {
		return "missing"
	}
	text := part(anyOf(w, candidates...))
	if wantHidden {
		r.hidden = text
	}
	return text
}

func grantEventID(e *grantEvent) string { return e.id }

func (w *grantWorld) someSelection(k *grantKey, s *grantSubscription) grantReading {
	// Notices come when they will, so two readings of them cannot be compared.
	if w.oneIn(3) && !s.notices {
		return grantReading{selection: fields{"subscription_id": s.id}, forbidden: s.deleted || !k.owns(s) || !k.covers(s.grantReach)}
	}
	return w.someInlineSelection(k)
}

func (w *grantWorld) someInlineSelection(k *grantKey) grantReading {
	r := grantReading{selection: fields{}}
	if source := anyOf(w, grantSources...); w.oneIn(4) {
		r.selection["source"], r.forbidden = source, !k.hasSource(source)
	}
	if tier := anyOf(w, grantTiers...); k.hasTier(tier) || w.oneIn(3) {
		r.selection["tier"], r.forbidden = tier, r.forbidden || !k.hasTier(tier)
	}
	if w.oneIn(4) {
		r.selection["events"] = anyOf(w, []string{"*"}, []string{"staff.*"}, []string{"public.*", "premium.*"})
	}
	if w.oneIn(4) {
		r.selection["fields"] = anyOf(w, grantFields...)
	}
	switch w.IntN(12) {
	case 0, 1, 2:
		r.selection["filter"] = anyOf(w, grantScopes...).filter
	case 3:
		r.selection["filter"] = where("data.note", "contains", w.someEvent(k, &r, func(e *grantEvent) string { return e.note }))
	case 4:
		r.selection["id"] = w.someEvent(k, &r, grantEventID)
	case 5:
		r.selection["subject"] = w.someEvent(k, &r, func(e *grantEvent) string { return e.subject })
	}
	return r
}

func (w *grantWorld) someReading(k *grantKey, s *grantSubscription) grantReading {
	r := w.someSelection(k, s)
	r.position = fields{}
	switch w.IntN(8) {
	case 0:
		r.position["from"] = anyOf(w, "now", w.began.Format(time.RFC3339))
	case 1, 2:
		r.position["since"] = w.someEvent(k, &r, grantEventID)
	case 3:
		r.position["until"] = w.someEvent(k, &r, grantEventID)
	case 4, 5:
		// A cursor grants nothing, whoever it was given to.
		if len(w.cursors) > 0 {
			r.position["cursor"] = anyOf(w, w.cursors...)
		}
	case 6:
		r.position["from"] = "earliest"
	}
	return r
}

type grantPage struct {
	Events     []json.RawMessage
	Cursor     string
	NextCursor string `json:"next_cursor"`
}

func (w *grantWorld) pageOf(reply apiAnswer) (page grantPage) {
	must(w.t, json.Unmarshal([]byte(reply.raw), &page))
	return page
}

// notePage keeps the cursor for other keys to try, and counts what the reading proves.
func (w *grantWorld) notePage(k *grantKey, r grantReading, reply apiAnswer) {
	page := w.pageOf(reply)
	if r.position["order"] == nil {
		w.cursors = append(w.cursors, page.Cursor)
	}
	if len(page.Events) == 0 || k.admin {
		return
	}
	if r.position["cursor"] != nil {
		w.seen[seenBorrowedCursor]++
	}
	if id, _ := r.selection["subscription_id"].(string); id != "" {
		s := w.subscription(id)
		if s.saved() {
			w.seen[seenSavedRead]++
		}
		if s.asked["template"] != nil {
			w.seen[seenTemplateRead]++
		}
	}
}

func (w *grantWorld) somePage(k *grantKey, s *grantSubscription) grantReading {
	r := w.someReading(k, s)
	if w.oneIn(2) {
		r.position["limit"] = anyOf(w, 1, 5, 1000)
	}
	if w.oneIn(5) {
		r.position["order"] = "desc"
	}
	return r
}

func (w *grantWorld) pageCall(k *grantKey, r grantReading) grantCall {
	return grantCall{forbidden: r.forbidden, hidden: r.hidden, apply: func(reply apiAnswer, _ string) { w.notePage(k, r, reply) }}
}

func planPage(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	r := w.somePage(k, s)
	c := w.pageCall(k, r)
	c.query = grantQuery(r.selection, r.position)
	return c
}

// readBySavedSelection does in each round what random calls seldom string together: a key saves a shaped selection of
// the whole log, and every key of its owner tries to renew it and to read by it.
func (w *grantWorld) readBySavedSelection() {
	keys := slices.DeleteFunc(slices.Clone(w.keys), func(k *grantKey) bool { return k.admin || !k.revokedAt.IsZero() })
	maker, before := anyOf(w, keys...), len(w.subscriptions)
	body := fields{"event_types": []string{"*"}, "delivery_method": "sse", "start_from": "earliest"}.
		with(w.someReach(maker)).with(anyOf(w, someFields, someTemplate, someTemplate)(w))
	created, _ := w.send("POST /eep/subscribe", maker, w.targetFor(maker), w.subscribeCall(maker, body))
	s := w.subscription(created.ID)
	if s == nil {
		return
	}
	for _, k := range keys {
		if !k.owns(s) {
			continue
		}
		if k == maker || w.oneIn(4) {
			w.send("POST /eep/subscribe", k, s, w.subscribeCall(k, body))
		}
		r := grantReading{selection: fields{"subscription_id": s.id}, forbidden: !k.covers(s.grantReach)}
		c := w.pageCall(k, r)
		c.query = grantQuery(r.selection)
		w.send("GET /eep/events", k, s, c)
	}
	// Random calls go to the latest subscriptions, among which these would crowd out the webhooks.
	for _, made := range w.subscriptions[before:] {
		w.call("DELETE /eep/subscriptions/{id}", w.keys[0], made)
	}
}

// planPoll waits at the log's end while events arrive.
func planPoll(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	r := w.someSelection(k, s)
	// A poll that selects nothing proves little, and takes its whole time.
	maps.DeleteFunc(r.selection, func(name string, _ any) bool {
		return slices.Contains([]string{"id", "subject", "filter", "events"}, name)
	})
	return grantCall{forbidden: r.forbidden, send: func() (apiAnswer, string) {
		path := "/eep/events" + grantQuery(r.selection, fields{"cursor": w.endCursor(), "wait": 1})
		var reply apiAnswer
		ended := make(chan error)
		go func() {
			var err error
			reply, err = w.api.as(k.token).try(http.MethodGet, path, nil)
			ended <- err
		}()
		if !r.forbidden {
			w.produce(12)
		}
		must(w.t, <-ended)
		if reply.code == http.StatusOK && len(w.pageOf(reply).Events) > 0 && !k.admin {
			w.seen[seenPolled]++
		}
		return reply, path
	}}
}

func (w *grantWorld) endCursor() string {
	return w.pageOf(w.api.as(w.keys[0].token).get(http.StatusOK, "/eep/events?from=now")).Cursor
}

// planStream reads as many events as pages have from the same place, some of which arrive while it is open.
func planStream(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	r := w.someReading(k, s)
	// Without from, a page and a stream may start at different places.
	if until, given := r.position["until"]; given {
		r.position = fields{"until": until, "from": "earliest"}
	}
	start, header := maps.Clone(r.position), http.Header{}
	for _, name := range []string{"cursor", "since"} {
		if place, given := r.position[name].(string); given && w.oneIn(2) {
			if delete(r.position, name); w.oneIn(2) {
				r.position["last_event_id"] = place
			} else {
				header.Set("Last-Event-ID", place)
			}
		}
	}
	path := "/eep/stream" + grantQuery(r.selection, r.position)
	return grantCall{forbidden: r.forbidden, send: func() (apiAnswer, string) {
		if len(start) == 0 || start["from"] == "now" {
			start = fields{"cursor": w.endCursor()}
		}
		sent := path + " " + header.Get("Last-Event-ID")
		reply, body, end := w.openStream(k, path, header)
		defer end()
		if reply.code != http.StatusOK {
			w.requireLikeAbsent(k, r.hidden, reply, sent, func(hide *strings.Replacer) apiAnswer {
				twin := header.Clone()
				if place := header.Get("Last-Event-ID"); place != "" {
					twin.Set("Last-Event-ID", hide.Replace(place))
				}
				reply, _, end := w.openStream(k, hide.Replace(path), twin)
				end()
				return reply
			})
			return reply, sent
		}
		if start["since"] == r.hidden || start["until"] == r.hidden {
			w.t.Errorf("%v: %s is bounded by an event that is not in its log", k, sent)
		}
		w.produce(6)
		left := w.countInPages(k, r.selection, start)
		if left > 0 && !k.admin {
			w.seen[seenStreamed]++
		}
		for lines := bufio.NewScanner(body); left > 0; {
			if !lines.Scan() {
				if k.revokedAt.IsZero() {
					w.t.Errorf("%v: %s ended %d events short of the pages: %v", k, sent, left, lines.Err())
				}
				break
			}
			if reply.raw += lines.Text() + "\n"; strings.HasPrefix(lines.Text(), "data:") {
				left--
			}
		}
		return reply, sent
	}}
}

// openStream has read the body only of a refusal.
func (w *grantWorld) openStream(k *grantKey, path string, header http.Header) (_ apiAnswer, body io.Reader, end func()) {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.api.base+path, nil)
	must(w.t, err)
	request.Header = header.Clone()
	request.Header.Set("Authorization", "Bearer "+k.token)
	reply, err := http.DefaultClient.Do(request) //nolint:bodyclose // end closes it
	must(w.t, err)
	answer := apiAnswer{code: reply.StatusCode, header: reply.Header}
	if reply.StatusCode != http.StatusOK {
		text, err := io.ReadAll(reply.Body)
		must(w.t, err)
		answer.raw = string(text)
	}
	return answer, reply.Body, func() { cancel(); reply.Body.Close() }
}

func (w *grantWorld) countInPages(k *grantKey, selection, start fields) (count int) {
	for {
		reply, err := w.api.as(k.token).try(http.MethodGet, "/eep/events"+grantQuery(selection, start, fields{"limit": 1000}), nil)
		if must(w.t, err); reply.code != http.StatusOK {
			return count
		}
		page := w.pageOf(reply)
		if count += len(page.Events); page.NextCursor == "" {
			return count
		}
		start = fields{"cursor": page.NextCursor}
	}
}

// requireLikeAbsent repeats a call with a mark of no event in place of the hidden one, and demands the same reply.
func (w *grantWorld) requireLikeAbsent(k *grantKey, hidden string, reply apiAnswer, story string, repeat func(*strings.Replacer) apiAnswer) {
	if hidden == "" || !k.revokedAt.IsZero() {
		return
	}
	hide := strings.NewReplacer(hidden, hidden[:len(hidden)-markLength]+strings.Repeat("0", markLength))
	// The time or the subscription's status may change between two calls. What tells the marks apart does so in every pair.
	for deadline := time.Now().Add(10 * time.Second); ; reply = repeat(strings.NewReplacer()) {
		twin, expected := repeat(hide), hide.Replace(reply.raw)
		if twin.code == reply.code && twin.raw == expected {
			break
		}
		if time.Now().After(deadline) {
			from := 0
			for from < min(len(expected), len(twin.raw)) && expected[from] == twin.raw[from] {
				from++
			}
			from = max(0, from-200)
			w.t.Fatalf("%v can tell that %v exists:\n%s %.600s\nbut for one that does not: %d %.600s",
				k, w.marksIn(hidden), story, reply.raw[from:], twin.code, twin.raw[from:])
		}
	}
	w.seen[fmt.Sprint(seenLikeAbsent, reply.code)]++
}

func planEventTypes(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	r := w.someSelection(k, s)
	delete(r.selection, "fields")
	if r.selection["id"] != nil {
		delete(r.selection, "id")
		r.hidden = ""
	}
	return grantCall{
		query: grantQuery(r.selection), forbidden: r.forbidden, hidden: r.hidden,
		apply: func(reply apiAnswer, story string) { w.requireOwnCounts(k, reply, story) },
	}
}

// requireOwnCounts demands that no count includes an event that the key may not learn.
func (w *grantWorld) requireOwnCounts(k *grantKey, reply apiAnswer, story string) {
	var catalogue struct {
		Types []struct {
			Type  string
			Count int
		}
	}
	must(w.t, json.Unmarshal([]byte(reply.raw), &catalogue))
	own := map[string]int{}
	for _, e := range w.events {
		if k.mayLearn(&grantMark{event: e}) {
			own[e.kind]++
		}
	}
	for _, listed := range catalogue.Types {
		if listed.Count > own[listed.Type] {
			w.t.Errorf("%s counts %d of %s, and the key may learn of %d", story, listed.Count, listed.Type, own[listed.Type])
		}
		if listed.Count > 1 && !k.admin {
			w.seen[seenCounted]++
		}
	}
}
