package integration

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// This file says who may have what, as the manual does. It uses none of the product's code to decide that.

var (
	grantOwners  = []string{"acme", "globex"}
	grantSources = []string{"did:web:shop:eu", "did:web:shop:us", "did:web:bank"}
	// Every key has the tier public. Each tier admits the family of types of its own name, and public's.
	grantTiers = []string{"public", "premium", "staff"}
	grantGates = fields{"default_tier": "public", "tiers": fields{
		"public": []string{"public.*"}, "premium": []string{"public.*", "premium.*"}, "staff": []string{"*"},
	}}
)

type grantEvent struct {
	source, family, tenant  string
	total                   int
	id, kind, subject, note string
}

func (e *grantEvent) valid() bool { return e.source != "" }

// newEvent returns an event with a mark of its own in each of its id, type, subject and content.
func (w *grantWorld) newEvent() (*grantEvent, *kgo.Record) {
	e := &grantEvent{
		source: anyOf(w, grantSources...), family: anyOf(w, "public", "public", "premium", "staff"),
		tenant: anyOf(w, "red", "red", "green", "green", "blue", ""), total: w.IntN(100),
	}
	if w.oneIn(20) {
		e.source = ""
	}
	mark := func(kind string) string { return w.newMark(&grantMark{kind: kind, event: e}) }
	e.id, e.kind, e.subject, e.note = mark(markID), e.family+"."+mark("type"), mark("subject"), mark(markContent)
	// A type that all tenants share can give away how many events the others have.
	if w.oneIn(4) {
		e.kind = e.family + ".shared"
	}
	data := fields{"note": e.note, "total": e.total}
	if e.tenant != "" {
		data["tenant"], data["tags"] = e.tenant, []fields{{"name": "any"}, {"name": e.tenant, "note": e.note}}
	}
	w.events = append(w.events, e)
	envelope := fields{"specversion": "1.0", "id": e.id, "source": e.source, "type": e.kind, "subject": e.subject, "data": data}
	return e, &kgo.Record{Partition: w.Int32N(w.d.partitions), Key: []byte(e.id), Value: envelope.json()}
}

type grantScope struct {
	name   string
	filter fields
	holds  func(*grantEvent) bool
}

func redAnd(match string) fields {
	return fields{"match": match, "conditions": []fields{
		{"path": "data.tenant", "op": "eq", "value": "red"}, {"path": "data.total", "op": "gt", "value": 60},
	}}
}

var (
	noGrantScope = &grantScope{"none", nil, func(*grantEvent) bool { return true }}
	grantScopes  = []*grantScope{
		{"red", where("data.tenant", "eq", "red"), func(e *grantEvent) bool { return e.tenant == "red" }},
		{"green", where("data.tenant", "prefix", "gr"), func(e *grantEvent) bool { return e.tenant == "green" }},
		{"not red", where("data.tenant", "ne", "red"), func(e *grantEvent) bool { return e.tenant != "red" }},
		{"red and large", redAnd("all"), func(e *grantEvent) bool { return e.tenant == "red" && e.total > 60 }},
		{"red or large", redAnd("any"), func(e *grantEvent) bool { return e.tenant == "red" || e.total > 60 }},
		{"tagged green", where("data.tags.*.name", "suffix", "een"), func(e *grantEvent) bool { return e.tenant == "green" }},
		{
			"blue, or red and large",
			fields{"match": "any", "conditions": []fields{{"path": "data.tenant", "op": "contains", "value": "lu"}, redAnd("all")}},
			func(e *grantEvent) bool { return e.tenant == "blue" || e.tenant == "red" && e.total > 60 },
		},
	}
)

type grantKey struct {
	token, owner string
	// id is set for a key that was made over the API.
	id             string
	admin          bool
	sources, tiers []string
	scope          *grantScope
	revokedAt      time.Time
	// copiedFrom is set for a portal link.
	copiedFrom *grantKey
}

// ended is true once a revocation has had the time that it may take.
func (k *grantKey) ended() bool {
	return !k.revokedAt.IsZero() && time.Since(k.revokedAt) > 2*time.Second
}

func (k *grantKey) String() string {
	if k.admin {
		return "an admin of " + k.owner
	}
	return fmt.Sprintf("a key of %s (sources %v, tiers %v, scope %s)", k.owner, k.sources, k.tiers, k.scope.name)
}

func (w *grantWorld) newKey(owner string, scope *grantScope) *grantKey {
	return &grantKey{
		owner: owner, scope: scope, tiers: anyOf(w, nil, []string{"premium"}, []string{"staff"}),
		sources: anyOf(w, []string{"*"}, []string{"*"}, []string{"did:web:shop:*"}, grantSources[:1], grantSources[1:]),
	}
}

func (k *grantKey) fields() fields {
	if k.admin {
		return fields{"owner": k.owner, "admin": true}
	}
	f := fields{"owner": k.owner, "sources": k.sources}
	if k.tiers != nil {
		f["tiers"] = k.tiers
	}
	if k.scope != noGrantScope {
		f["scope"] = k.scope.filter
	}
	return f
}

// keysFile makes the first keys. Each owner has one for everything, and others that differ in scope or share one.
func (w *grantWorld) keysFile() fields {
	w.keys = []*grantKey{{owner: anyOf(w, grantOwners...), admin: true, scope: noGrantScope}}
	for _, owner := range grantOwners {
		w.keys = append(w.keys, &grantKey{owner: owner, sources: []string{"*"}, tiers: grantTiers, scope: noGrantScope})
		shared := anyOf(w, grantScopes...)
		for _, scope := range []*grantScope{noGrantScope, shared, shared, anyOf(w, grantScopes...)} {
			w.keys = append(w.keys, w.newKey(owner, scope))
		}
	}
	var entries []fields
	for _, k := range w.keys {
		k.token = w.newMark(&grantMark{kind: markAPIKey})
		entries = append(entries, k.fields().with(fields{"key": k.token}))
	}
	return fields{"keys": entries}
}

// hasSource takes "" for every source.
func (k *grantKey) hasSource(source string) bool {
	return k.admin || slices.ContainsFunc(k.sources, func(granted string) bool {
		return granted == source || strings.HasSuffix(granted, "*") && strings.HasPrefix(source, granted[:len(granted)-1])
	})
}

func (k *grantKey) hasTier(tier string) bool {
	return k.admin || tier == "" || tier == "public" || slices.Contains(k.tiers, tier)
}

func (k *grantKey) mayLearn(m *grantMark) bool {
	switch e := m.event; {
	case e != nil:
		return k.admin || e.valid() && k.hasSource(e.source) && (k.hasTier(e.family) || k.hasTier("staff")) && k.scope.holds(e)
	case m.kind == markSubscriptionID:
		return k.owns(m.subscription)
	}
	return false
}

func (k *grantKey) owns(s *grantSubscription) bool { return k.admin || k.owner == s.owner }

// sharesScope is false where a scoped key may only list, read, pause and delete.
func (k *grantKey) sharesScope(r grantReach) bool {
	return r.notices || k.scope == noGrantScope || k.scope == r.scope
}

// covers reports whether the key may have all that a subscription of its owner can be sent.
func (k *grantKey) covers(r grantReach) bool {
	if r.notices {
		return k.admin || !r.allOwners
	}
	return k.hasSource(r.source) && k.hasTier(r.tier) && k.sharesScope(r)
}

// grantReach holds the fields of a subscription that need a grant.
type grantReach struct {
	source, tier       string
	scope              *grantScope
	notices, allOwners bool
}

// after returns the reach once the fields of a body are set.
func (r grantReach) after(body fields) grantReach {
	for name, value := range body {
		switch text, _ := value.(string); name {
		case "source_did":
			r.source = text
		case "tier":
			r.tier = text
		case "feed":
			r.notices = text == "notices"
		case "all_owners":
			r.allOwners = value == true
		case "scope":
			r.scope = noGrantScope
			for _, scope := range grantScopes {
				if fmt.Sprint(scope.filter) == fmt.Sprint(value) {
					r.scope = scope
				}
			}
		}
	}
	return r
}

type grantSubscription struct {
	id, owner string
	grantReach
	deleted bool
	// asked holds the latest value of every field that a call has set.
	asked fields
	// answerable lists, for each URL that it has had, the keys that decided what is sent there: the one that set the
	// URL, and any that changed the reach and left the URL. What one of them may read it may pass on, too.
	answerable map[string][]*grantKey
	history    []string
	// sent has an event once for each request that held it, and letters the ids of those that a key was shown, by offset.
	sent    []*grantEvent
	letters map[int64]*grantMark
}

func (s *grantSubscription) saved() bool { return s.asked["delivery_method"] == "sse" }

func (s *grantSubscription) String() string {
	return fmt.Sprintf("%s of %s, after:\n  %s", s.id, s.owner, strings.Join(s.history, "\n  "))
}

// written records a successful write.
func (w *grantWorld) written(s *grantSubscription, by *grantKey, reach grantReach, body fields, story string) {
	s.asked, s.history = s.asked.with(body), append(s.history, story)
	if url, _ := s.asked["delivery_url"].(string); body["delivery_url"] != nil || reach != s.grantReach {
		s.answerable[url] = append(s.answerable[url], by)
	}
	s.grantReach = reach
	if oauth2, given := body["oauth2"].(fields); given {
		s.answerable[oauth2["token_url"].(string)] = []*grantKey{by}
	}
	for _, m := range w.marksIn(string(body.json())) {
		if m.subscription == nil {
			m.subscription = s
		}
	}
}

// someKey seldom picks a revoked one, as all its calls are refused alike.
func (w *grantWorld) someKey() *grantKey {
	for {
		if k := anyOf(w, w.keys...); k.revokedAt.IsZero() || w.oneIn(4) {
			return k
		}
	}
}

// targetFor mostly picks one of the owner's few latest subscriptions, so that keys follow each other on the same one.
func (w *grantWorld) targetFor(k *grantKey) *grantSubscription {
	candidates := w.subscriptions
	if anyScope := w.oneIn(3); !w.oneIn(8) {
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(s *grantSubscription) bool {
			// Random calls would pause or delete those of narrowAndRepair before their turn.
			return s.deleted || s == w.wide || s == w.narrowed || !k.owns(s) || !anyScope && !k.sharesScope(s.grantReach)
		})
		candidates = candidates[max(0, len(candidates)-6):]
	}
	if len(candidates) == 0 {
		candidates = w.subscriptions
	}
	if len(candidates) == 0 {
		return &grantSubscription{id: "missing", deleted: true, grantReach: grantReach{scope: noGrantScope}}
	}
	return anyOf(w, candidates...)
}

func (w *grantWorld) subscription(id string) *grantSubscription {
	if i := slices.IndexFunc(w.subscriptions, func(s *grantSubscription) bool { return s.id == id }); i >= 0 {
		return w.subscriptions[i]
	}
	return nil
}
