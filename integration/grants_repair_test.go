package integration

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"
)

// someSearch names an event, as a trace or a redelivery does, and now and then says where to look.
func (w *grantWorld) someSearch(k *grantKey, s *grantSubscription) (eventID string, where fields, c grantCall) {
	var r grantReading
	// An event that the subscription was once sent has attempts, and perhaps a letter, that could give it away.
	eventID, where = w.someEventOf(anyOf(w, w.events, s.sent, s.sent), k, &r, grantEventID), fields{}
	if w.oneIn(5) {
		where["from"] = anyOf(w, "earliest", w.began.Format(time.RFC3339))
	}
	if w.oneIn(6) {
		where["source"] = anyOf(w, grantSources...)
	}
	c = planWithGrants(w, k, s)
	c.hidden = r.hidden
	return eventID, where, c
}

func (w *grantWorld) noteVerdict(k *grantKey, c grantCall) func(apiAnswer, string) {
	return func(reply apiAnswer, _ string) {
		var trace struct{ Verdict string }
		if must(w.t, json.Unmarshal([]byte(reply.raw), &trace)); k.admin {
			return
		}
		if c.hidden != "" {
			w.seen[seenHiddenTraced]++
		} else if trace.Verdict != "not_found" {
			w.seen[seenTraced]++
		}
	}
}

func planTrace(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	eventID, where, c := w.someSearch(k, s)
	c.eventID, c.query, c.apply = eventID, grantQuery(where), w.noteVerdict(k, c)
	return c
}

func planTraceTool(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	eventID, where, c := w.someSearch(k, s)
	c.body, c.apply = asArguments(where).with(fields{"subscription_id": s.id, "event_id": eventID}), w.noteVerdict(k, c)
	return c
}

// someAttemptsQuery returns parameters of the delivery log.
func (w *grantWorld) someAttemptsQuery(k *grantKey, s *grantSubscription) (query fields, c grantCall) {
	eventID, _, c := w.someSearch(k, s)
	if query = (fields{"event_id": eventID}); w.oneIn(2) {
		query, c.hidden = fields{}, ""
	}
	if w.oneIn(3) {
		query["outcome"] = anyOf(w, "delivered", "failed", "undeliverable")
	}
	if w.oneIn(3) {
		query["since"] = anyOf(w, "1h", w.began.Format(time.RFC3339))
	}
	return query, c
}

func planSearchAttempts(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	query, c := w.someAttemptsQuery(k, s)
	c.query = grantQuery(query)
	return c
}

func planRedeliver(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	eventID, where, c := w.someSearch(k, s)
	ids := []string{eventID}
	// Others in the same call must not make it pass.
	for range w.IntN(4) {
		ids = append(ids, anyOf(w, w.events...).id)
	}
	c.body = where.with(fields{"event_ids": ids})
	c.apply = func(reply apiAnswer, story string) {
		var done struct {
			Accepted    []string
			NotSelected []string `json:"not_selected"`
		}
		must(w.t, json.Unmarshal([]byte(reply.raw), &done))
		for _, id := range slices.Concat(done.Accepted, done.NotSelected) {
			if m := w.marksIn(id)[0]; !k.mayLearn(m) {
				w.t.Errorf("this found %v:\n%s %s", m, story, reply.raw)
			}
		}
		if len(done.Accepted) > 0 && !k.admin {
			w.seen[seenRedelivered]++
		}
	}
	return c
}

func planLetters(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	c := planWithGrants(w, k, s)
	c.query = grantQuery(anyOf(w, fields{}, fields{"limit": 1000}, fields{"limit": 1000}, fields{"limit": 3}, fields{"unresolved": true}))
	c.apply = func(reply apiAnswer, _ string) {
		var page struct {
			Letters []struct {
				Offset  int64
				EventID string `json:"event_id"`
			} `json:"dead_letters"`
		}
		must(w.t, json.Unmarshal([]byte(reply.raw), &page))
		for _, l := range page.Letters {
			if marks := w.marksIn(l.EventID); len(marks) == 1 {
				s.letters[l.Offset] = marks[0]
			}
		}
		if len(page.Letters) > 0 && !k.admin {
			w.seen[seenLetters]++
		}
	}
	return c
}

// someLetters picks among those that any key was shown, of this subscription or of another.
func (w *grantWorld) someLetters(s *grantSubscription) (offsets []int64) {
	known := append(slices.Sorted(maps.Keys(s.letters)), w.Int64N(500))
	for range 6 {
		offsets = append(offsets, anyOf(w, known...))
	}
	return offsets
}

func planRedrive(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	c := planWithGrants(w, k, s)
	c.body = anyOf(w, fields{}, fields{"unresolved": true}, fields{"offsets": w.someLetters(s)})
	c.apply = func(reply apiAnswer, story string) {
		var done struct{ Accepted []int64 }
		must(w.t, json.Unmarshal([]byte(reply.raw), &done))
		for _, offset := range done.Accepted {
			if m := s.letters[offset]; m != nil && !k.mayLearn(m) {
				w.t.Errorf("this redrives %v:\n%s %s", m, story, reply.raw)
			}
		}
		if len(done.Accepted) > 0 && !k.admin {
			w.seen[seenRedriven]++
		}
	}
	return c
}

func planActivity(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	c := planWithGrants(w, k, s)
	c.apply = func(reply apiAnswer, story string) {
		var activity struct{ Hour struct{ Events int } }
		must(w.t, json.Unmarshal([]byte(reply.raw), &activity))
		w.requireOwnActivity(k, s, activity.Hour.Events, story)
	}
	return c
}

// requireOwnActivity demands that a count of acknowledged events includes none that the key may not learn.
func (w *grantWorld) requireOwnActivity(k *grantKey, s *grantSubscription, counted int, story string) {
	if counted == 0 || s.notices {
		return
	}
	w.searchRequests()
	own := 0
	for _, e := range s.sent {
		if k.mayLearn(&grantMark{event: e}) {
			own++
		}
	}
	if counted > own {
		w.t.Errorf("%s counts %d events, and %d that the key may learn were sent to %v", story, counted, own, s)
	}
	if !k.admin {
		w.seen[seenActivity]++
	}
}

// ownReach returns a source and a tier that the key has.
func (w *grantWorld) ownReach(k *grantKey) fields {
	for {
		if body := w.someReach(k); k.covers(grantReach{scope: k.scope}.after(body)) {
			return body
		}
	}
}

// narrowAndRepair does what random calls seldom string together. In one round a subscription to everything gathers
// attempts or dead letters. In the next it passes to a key with fewer grants, and the owner's keys read and repair it.
func (w *grantWorld) narrowAndRepair() {
	if s := w.wide; s != nil && !s.deleted {
		w.call("GET /eep/subscriptions/{id}/dead-letters", w.keys[0], s)
		heirs := slices.DeleteFunc(slices.Clone(w.keys), func(k *grantKey) bool {
			return k.admin || !k.owns(s) || !k.revokedAt.IsZero() || len(k.tiers) == len(grantTiers)
		})
		heir := anyOf(w, heirs...)
		const patch = "PATCH /eep/subscriptions/{id}"
		w.send(patch, w.keys[0], s, w.patchCall(w.keys[0], s, fields{"scope": heir.scope.filter}))
		moved := fields{"delivery_url": w.endpointThat(anyOf(w, "200", "200", "flaky", "422")), "paused": false}
		w.send(patch, heir, s, w.patchCall(heir, s, moved.with(w.ownReach(heir))))
		w.api.as(w.keys[0].token).awaitAnswer("/eep/subscriptions/"+s.id, "the challenge to end", func(a apiAnswer) bool {
			return !a.is("pending_verification")
		})
		for range 3 {
			w.call("POST /eep/subscriptions/{id}/redeliver", heir, s)
			w.call("POST /console/events/redeliver", heir, s)
		}
		// The admin may redrive every letter, but the endpoint is now the heir's.
		for _, k := range []*grantKey{heir, w.keys[0], heir} {
			for _, route := range slices.Sorted(maps.Keys(grantRules)) {
				if grantRules[route].repairs {
					w.call(route, k, s)
				}
			}
		}
	}
	if s := w.narrowed; s != nil && !s.deleted {
		w.readAsEveryKey(s, 1)
		// Random calls seldom find a subscription in the state that these need.
		for _, action := range []string{"test", "pause", "resume"} {
			w.call("POST "+anyOf(w, "/eep", "/console", "/console")+"/subscriptions/{id}/"+action, w.keys[0], s)
		}
		w.call("DELETE /eep/subscriptions/{id}", w.keys[0], s)
	}
	owner := anyOf(w, grantOwners...)
	maker := w.keys[slices.IndexFunc(w.keys, func(k *grantKey) bool { return k.owner == owner && len(k.tiers) == len(grantTiers) })]
	created, _ := w.send("POST /eep/subscribe", maker, w.targetFor(maker), w.subscribeCall(maker, batchesOf(1000).with(fields{
		"event_types": []string{"*"}, "tier": "staff", "on_exhausted": "dead_letter",
		"delivery_url": w.endpointThat(anyOf(w, "500", "500", "200")),
	})))
	if created.code == http.StatusCreated {
		w.narrowed, w.wide = w.wide, w.subscription(created.ID)
		w.produce(20)
	}
}
