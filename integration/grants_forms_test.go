package integration

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"strings"
)

// A form's rule makes its route's call, so that both are held to the same account of who may have what.

// heededInForm drops the fields that a key's form has no control for. They are posted all the same, and must do nothing.
func heededInForm(k *grantKey, body fields) fields {
	heeded := maps.Clone(body)
	maps.DeleteFunc(heeded, func(name string, _ any) bool {
		return name == "owner" || name == "sealed" || !k.admin && (name == "scope" || name == "all_owners")
	})
	return heeded
}

// posting gives a call its form. A page may show again the secrets that were typed into it.
func posting(c grantCall, form url.Values) grantCall {
	shows := c.shows
	c.form, c.shows = form, func(reply apiAnswer, m *grantMark) bool {
		return strings.Contains(form.Encode(), m.text) || shows != nil && shows(reply, m)
	}
	return c
}

func planNewForm(w *grantWorld, k *grantKey, like *grantSubscription) grantCall {
	body := w.subscribeBody(k, like)
	return posting(w.subscribeCall(k, heededInForm(k, body)), grantControls(body.with(fields{"verify_intent": true})))
}

func planEditForm(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	// With no change at all, the form would not ask manage.
	body := w.patchBody(k, s).with(fields{"metadata": fields{"by": "form"}})
	return posting(w.patchCall(k, s, heededInForm(k, body)), w.editing(body))
}

// editing returns a form that was opened with every field set that the body removes.
func (w *grantWorld) editing(body fields) url.Values {
	before := fields{}
	for name, value := range body {
		if object, is := value.(fields); is && object == nil {
			before[name] = grantScopes[0].filter
		} else if value == nil || value == false {
			before[name] = "1"
		}
	}
	original, err := json.Marshal(grantControls(before))
	must(w.t, err)
	form := grantControls(body)
	form.Set("original", base64.RawURLEncoding.EncodeToString(original))
	return form
}

// planPreview is refused within its page, so only the search of that page judges it.
func planPreview(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	var r grantReading
	body := fields{"event_types": []string{"*"}}.with(w.someReach(k)).with(w.someSettings(k, 2, true))
	if w.oneIn(2) {
		body["filter"] = where("data.note", "contains", w.someEvent(k, &r, func(e *grantEvent) string { return e.note }))
	} else if s.notices {
		body = body.with(fields{"feed": "notices", "all_owners": w.oneIn(2)})
	}
	form := w.editing(body)
	form.Set("do", "preview")
	return grantCall{form: form, hidden: r.hidden, apply: func(reply apiAnswer, _ string) {
		if strings.Contains(reply.raw, "would match.") && !k.admin {
			w.seen[seenPreviewed]++
		}
	}}
}

func planRotate(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	c := planWithGrants(w, k, s)
	c.apply = func(reply apiAnswer, story string) {
		if w.marksIn(reply.Secret) != nil {
			w.t.Errorf("%s shows a secret that is not new", story)
		}
		w.addMark(&grantMark{kind: markSigningSecret, subscription: s}, reply.Secret)
	}
	c.shows = func(reply apiAnswer, m *grantMark) bool { return m.text == reply.Secret }
	return c
}

func planReplayForm(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	return posting(planWithGrants(w, k, s), url.Values{"from": {"earliest"}})
}

func planRedeliverForm(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	eventID, _, c := w.someSearch(k, s)
	return posting(c, url.Values{anyOf(w, "event_id", "event_ids"): {eventID}})
}

func planRedeliverOneForm(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	controls, c := w.someEventControls(k, s)
	c.forbidden = c.forbidden || c.hidden != ""
	return posting(c, grantControls(controls))
}

// planRedriveForm is refused within its page, so only the search of that page and of the requests judges it.
func planRedriveForm(w *grantWorld, _ *grantKey, s *grantSubscription) grantCall {
	chosen := url.Values{}
	for _, offset := range w.someLetters(s) {
		chosen.Add("letter", fmt.Sprint(offset, ":", s.id))
	}
	return grantCall{form: anyOf(w, chosen, chosen, url.Values{"which": {"all"}, "subscription": {s.id}}, url.Values{"which": {"all"}})}
}

// showingKey adds the key that a page shows to those that make calls.
func (w *grantWorld) showingKey(made *grantKey, c grantCall) grantCall {
	c.apply = func(reply apiAnswer, _ string) {
		token := reply.Secret
		if _, escaped, isLink := strings.Cut(token, "#key="); isLink {
			token, _ = url.QueryUnescape(escaped) // a key that is misread gets no answers
		}
		made.id, made.token = firstInPage(grantPageKeyID, reply.raw), w.addMark(&grantMark{kind: markAPIKey}, token)
		w.keys = append(w.keys, made)
	}
	c.shows = func(_ apiAnswer, m *grantMark) bool { return m.text == made.token }
	return c
}

func planKeyForm(w *grantWorld, _ *grantKey, _ *grantSubscription) grantCall {
	made, body := w.someNewKey()
	return w.showingKey(made, grantCall{form: grantControls(body)})
}

// A portal link must have no more than the key that it is made from.
func planPortalLink(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	c := planKeyPage(w, k, s)
	c.form = url.Values{"life": {"24h"}}
	for _, from := range w.keys {
		if from.id == c.id {
			link := *from
			link.copiedFrom = from
			return w.showingKey(&link, c)
		}
	}
	return c
}

func planRevokeForm(w *grantWorld, k *grantKey, s *grantSubscription) grantCall {
	c := planRevokeKey(w, k, s)
	c.form, _ = url.ParseQuery(strings.TrimPrefix(c.query, "?")) // it is our own
	c.query = ""
	return c
}
