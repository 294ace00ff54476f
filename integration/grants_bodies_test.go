package integration

import (
	"maps"
	"slices"
	"strings"
)

// Fields that leave out what a scope looks at must not widen it.
var grantFields = [][]string{{"data.note"}, {"data.tags.*.note", "data.total"}}

func someFields(w *grantWorld) fields {
	return fields{"fields": anyOf(w, grantFields...), "template": nil}
}

func someTemplate(w *grantWorld) fields {
	return fields{"fields": nil, "delivery_format": nil, "template": anyOf(w,
		fields{"text": "{{id}} {{type}} {{subject}} {{data.note}}"},
		// A placeholder can reach only the event, and nothing of the subscription.
		fields{"all": "{{data}}", "more": "{{id}} {{delivery_secret}} {{headers.X-Token}}"},
	)}
}

// grantSelecting each make fields that a saved selection may have too.
var grantSelecting = []func(w *grantWorld) fields{
	someFields,
	someTemplate,
	func(w *grantWorld) fields {
		return fields{"event_types": anyOf(w, []string{"*"}, []string{"public.*", "premium.*"}, []string{"staff.*", "com.eep.*"})}
	},
	func(w *grantWorld) fields {
		return fields{"filter": anyOf(w, noGrantScope, anyOf(w, grantScopes...)).filter}
	},
}

// grantSending each make a few fields that any key may set on a webhook.
var grantSending = []func(w *grantWorld) fields{
	func(w *grantWorld) fields {
		return batchesOf(anyOf(w, 3, 50)).with(fields{"delivery_format": anyOf(w, "cloudevents/v1.0", "cloudevents/v1.0-strict")})
	},
	func(*grantWorld) fields {
		return fields{"max_batch_size": 1, "delivery_format": "cloudevents/v1.0-binary"}
	},
	func(*grantWorld) fields { return fields{"on_exhausted": "dead_letter", "split_on": []int{422}} },
	func(w *grantWorld) fields { return fields{"webhook_id": anyOf(w, "event_id", "unique")} },
	func(w *grantWorld) fields { return fields{"max_in_flight_per_partition": anyOf(w, 1, 4)} },
	func(w *grantWorld) fields { return fields{"lease_seconds": anyOf(w, 0, 3600), "paused": false} },
	func(w *grantWorld) fields {
		return fields{anyOf(w, "delivery_secret", "previous_delivery_secret"): w.newMark(&grantMark{kind: markSigningSecret})}
	},
	func(w *grantWorld) fields {
		return fields{"headers": fields{"X-Token": w.newMark(&grantMark{kind: markCredential})}}
	},
	func(w *grantWorld) fields { return fields{"oauth2": w.newOAuth2()} },
}

// someSettings also tries, now and then, what only an admin may set or nobody.
func (w *grantWorld) someSettings(k *grantKey, most int, saved bool) fields {
	body, settings := fields{}, grantSelecting
	if !saved {
		settings = slices.Concat(settings, grantSending)
	}
	for range w.IntN(most + 1) {
		maps.Copy(body, anyOf(w, settings...)(w))
	}
	if k.admin && w.oneIn(2) || w.oneIn(16) {
		body["scope"] = anyOf(w, w.keys...).scope.filter
	}
	if w.oneIn(12) {
		maps.Copy(body, anyOf(w,
			fields{"owner": anyOf(w, grantOwners...)}, fields{"sealed": "x"}, fields{"all_owners": w.oneIn(2)}, fields{"feed": "events"},
		))
	}
	return body
}

// someReach mostly asks for a source and a tier that the key has.
func (w *grantWorld) someReach(k *grantKey) fields {
	sources, tiers := append([]string{"", ""}, grantSources...), append([]string{""}, grantTiers...)
	if !w.oneIn(5) {
		sources = slices.DeleteFunc(sources, func(source string) bool { return !k.hasSource(source) })
	}
	if !w.oneIn(8) {
		tiers = slices.DeleteFunc(tiers, func(tier string) bool { return !k.hasTier(tier) })
	}
	body := fields{"source_did": anyOf(w, sources...), "tier": anyOf(w, tiers...)}
	for name, value := range body {
		if value == "" {
			body[name] = nil
		}
	}
	return body
}

func (w *grantWorld) subscribeBody(k *grantKey, like *grantSubscription) fields {
	body := fields{"event_types": []string{"*"}, "delivery_url": w.newEndpoint(), "start_from": anyOf(w, "earliest", "earliest", "now")}
	switch {
	case !like.deleted && (k.scope == like.scope && w.oneIn(2) || w.oneIn(5)):
		// To ask for the same as another is a renewal, whose reply has the secret.
		for _, name := range strings.Fields("event_types delivery_url source_did filter feed delivery_method fields template") {
			body[name] = like.asked[name]
		}
		return body
	case w.oneIn(8) || k.admin && w.oneIn(3):
		body = body.with(fields{"feed": "notices", "all_owners": k.admin || w.oneIn(4)})
	case w.oneIn(7):
		body = body.with(fields{"delivery_method": "sse", "delivery_url": nil})
		return body.with(w.someReach(k)).with(w.someSettings(k, 3, true))
	default:
		body = body.with(w.someReach(k))
	}
	return body.with(w.someSettings(k, 3, false))
}

func (w *grantWorld) patchBody(k *grantKey, s *grantSubscription) fields {
	body := w.someSettings(k, 2, s.saved())
	if w.oneIn(2) && !s.saved() {
		body["delivery_url"] = w.newEndpoint()
	}
	if w.oneIn(3) {
		body["seek"] = fields{"to": "earliest"}
	}
	// After this, the log has attempts that the keys with the new scope may not see.
	if k.admin && w.oneIn(2) {
		body["scope"] = anyOf(w, slices.DeleteFunc(slices.Clone(w.keys), func(k *grantKey) bool { return !k.owns(s) })...).scope.filter
	}
	// A key that lacks the source or the tier can take the subscription over by narrowing it.
	if !s.notices && (w.oneIn(4) || !k.covers(s.grantReach) && !w.oneIn(4)) {
		body = body.with(w.someReach(k))
	}
	return body
}
