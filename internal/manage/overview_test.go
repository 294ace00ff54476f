package manage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/delivery/outbound"
	"github.com/eep-stream/eep-stream/internal/state/activity"
	"github.com/eep-stream/eep-stream/internal/state/scope"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// counted is a subscription with its status, and with what has been reported of its id.
type counted struct {
	id, more string
	status   state.Status
	entries  []activity.Entry
}

// withActivity returns an admin on those. An entry without a Life is of the present subscription.
func withActivity(t *testing.T, all ...counted) Caller {
	t.Helper()
	admin, _ := onEmptyTopics(t, 1)
	client, names, now := admin.store.Client(), admin.names, time.Now()
	wantSuccess(t, "creating the topic", errorOf(kadm.NewClient(client).CreateTopic(t.Context(), 1, 1, nil, names.Activity)))
	encoder := activity.NewEncoder(1, now, now.Add(time.Hour))
	var records []*kgo.Record
	for i, c := range all {
		status := statusrecord.Record{Status: c.status, Tracking: statusrecord.Tracking{Version: 1, Start: &statusrecord.Start{Kind: statusrecord.StartNow}}}
		status.SubscriptionID, status.Revision, status.CreatedAt = c.id, int64(i), written
		value, err := status.Encode()
		wantSuccess(t, "encoding", err)
		records = append(records,
			&kgo.Record{Topic: names.Subscriptions, Key: []byte(c.id), Value: []byte(record(c.more))},
			&kgo.Record{Topic: names.Status, Key: []byte(c.id), Value: value})
		for _, e := range c.entries {
			if e.ID = c.id; e.Life == 0 {
				e.Life = written.UnixMilli()
			}
			encoder.Add(e)
		}
	}
	records = append(records, &kgo.Record{Topic: names.Activity, Value: []byte("foreign")})
	for _, value := range encoder.Values() {
		records = append(records, &kgo.Record{Topic: names.Activity, Value: value})
	}
	wantSuccess(t, "writing", client.ProduceSync(t.Context(), records...).FirstErr())
	return admin
}

func browseAll(t *testing.T, c Caller, q BrowseQuery) (ids []string) {
	t.Helper()
	for {
		page, err := c.Browse(t.Context(), q)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range page.Rows {
			ids = append(ids, r.ID)
		}
		if q.Cursor = page.NextCursor; q.Cursor == "" {
			return ids
		}
	}
}

func TestTheIndexesListWhatSortingDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]counted, 60)
	for i := range all {
		all[i] = counted{id: fmt.Sprint("Sub", i), more: `,"owner":"acme"`, status: state.Status{Status: []state.Phase{state.Active, state.Expired}[random.IntN(2)]}}
		for range random.IntN(3) {
			counts := activity.Counts{Events: random.Int64N(3), Requests: 5, Failures: random.Int64N(2)}
			all[i].entries = append(all[i].entries, activity.Entry{
				Subscription: activity.Subscription{Life: random.Int64N(4) / 3}, Counts: counts, Owed: time.Duration(random.IntN(3)) * time.Second,
			})
		}
	}
	admin := withActivity(t, all...)
	for _, sort := range []Sort{ByID, ByDelay, ByFailures, ByEvents} {
		for _, q := range []BrowseQuery{{}, {Status: state.Expired}, {Search: "sUB1"}, {Search: "EXAMPLE.com", Status: state.Active}} {
			q.Sort, q.Limit = sort, 1+random.IntN(12)
			indexed := browseAll(t, admin, q)
			q.Owner = "acme"
			if sorted := browseAll(t, admin, q); !slices.Equal(indexed, sorted) || len(sorted) < 11 {
				t.Errorf("%+v gives\n%v from the indexes, and\n%v by sorting", q, indexed, sorted)
			}
		}
	}
	byEvents := place{3, "Sub1"}.cursor(ByEvents)
	for _, q := range []BrowseQuery{{Sort: "lag"}, {Status: "failing"}, {Limit: -1}, {Cursor: "!"}, {Sort: ByDelay, Cursor: byEvents}} {
		wantProblem(t, fmt.Sprintf("%+v", q), errorOf(admin.Browse(t.Context(), q)), 400, "")
	}
}

func TestAKeySeesOnlyWhatWasCountedWithinItsGrants(t *testing.T) {
	const eu = `{"match":"all","conditions":[{"path":"data.region","op":"eq","value":"eu"}]}`
	under := func(events, life int64, owner, source, scopeText string) activity.Entry {
		return activity.Entry{
			Subscription: activity.Subscription{Life: life}, Counts: activity.Counts{Events: events}, Owed: time.Duration(events) * time.Millisecond,
			Access: activity.Access{Owner: owner, Grant: outbound.Grant{Source: source, Scope: scope.Digest(scopeText)}},
		}
	}
	active := state.Status{Status: state.Active}
	admin := withActivity(t,
		counted{"narrowed", `,"owner":"acme","source_did":"did:web:shop","scope":` + eu, active, []activity.Entry{
			under(1, 0, "acme", "did:web:shop", eu), under(10, 0, "acme", "did:web:shop", ""), under(100, 0, "acme", "did:web:bank", eu),
			under(1000, 0, "globex", "did:web:shop", eu), under(10_000, 7, "acme", "did:web:shop", eu),
		}},
		counted{"wide", `,"owner":"acme","source_did":"did:web:shop"`, active, []activity.Entry{under(100_000, 0, "acme", "did:web:shop", "")}},
		counted{"theirs", `,"owner":"globex"`, active, []activity.Entry{under(1_000_000, 0, "globex", "", "")}},
	)
	scoped := admin.As(Grants{owner: "acme", sources: []string{"did:web:shop"}, scope: eu})
	for _, c := range []struct {
		Caller
		events, delay, inAll int64
		order                string
	}{
		{scoped, 1, 1, 1, "narrowed wide"},
		{admin.As(Grants{owner: "acme", sources: []string{"*"}}), 111, 100, 100_111, "wide narrowed"},
		{admin, 1111, 1000, 1_111_111, "theirs wide narrowed"},
	} {
		if a, err := c.Activity(t.Context(), "narrowed"); err != nil || a.Hour.Events != c.events || a.Hour.DelayMS != c.delay || len(a.Minutes) != 60 {
			t.Errorf("%+v sees %+v, %v", c.grants, a.Hour, err)
		}
		if o, err := c.Overview(t.Context()); err != nil || o.Activity.Hour.Events != c.inAll {
			t.Errorf("%+v sees %+v in all, %v", c.grants, o.Activity.Hour, err)
		}
		if got := strings.Join(browseAll(t, c.Caller, BrowseQuery{Sort: ByEvents}), " "); got != c.order {
			t.Errorf("%+v sees the order %s", c.grants, got)
		}
	}
	wantProblem(t, "another scope's activity", errorOf(scoped.Activity(t.Context(), "wide")), 403, "")
	if got := browseAll(t, scoped, BrowseQuery{Owner: "globex"}); len(got) > 0 {
		t.Errorf("asking for another owner gives %v", got)
	}
}

func TestTheOverviewNamesWhatNeedsAttention(t *testing.T) {
	const acme = `,"owner":"acme"`
	owes := func(age time.Duration) []activity.Entry {
		return []activity.Entry{{Access: activity.Access{Owner: "acme"}, Counts: activity.Counts{Delay: age}, Owed: age}}
	}
	gaveUp := state.Status{Status: state.Paused, Reason: state.ReasonFailures, FailingSince: time.Now().Add(-5 * time.Hour)}
	admin := withActivity(t,
		counted{"fine", acme, state.Status{Status: state.Active}, owes(2 * time.Second)},
		counted{"slow", acme, state.Status{Status: state.Active}, owes(10 * time.Minute)},
		counted{"failing", acme, state.Status{Status: state.Active, FailingSince: time.Now()}, owes(5 * time.Minute)},
		counted{"held", acme, gaveUp, nil},
		counted{"lettered", acme + `,"on_exhausted":"dead_letter"`, gaveUp, nil},
		counted{"resting", acme + `,"paused":true`, state.Status{Status: state.Paused, Reason: state.ReasonRequested}, nil},
	)
	for c, sentence := range map[*Caller]string{
		&admin: "No processor is running, so nothing is delivered.",
		new(admin.As(Grants{owner: "acme", sources: []string{"*"}})): "4 of 6 subscriptions need attention: 1 failing, 2 paused by failures, 1 delayed.",
	} {
		o, err := c.Overview(t.Context())
		var ids []string
		for _, r := range o.Attention {
			ids = append(ids, r.ID)
		}
		if err != nil || o.Well || o.Sentence != sentence || strings.Join(ids, " ") != "failing held lettered slow" || o.Activity.Hour.Delay() < 5*time.Hour {
			t.Errorf("got %q of %v with %+v, %v", o.Sentence, ids, o.Activity.Hour, err)
		}
		if got := strings.Join(browseAll(t, *c, BrowseQuery{Sort: ByDelay}), " "); got != "held slow failing fine lettered resting" {
			t.Errorf("by delay: %s", got)
		}
		if a, err := c.Activity(t.Context(), "resting"); err != nil || !a.Hour.DelayUnknown {
			t.Errorf("a paused subscription has %+v, %v", a.Hour, err)
		}
	}
}

func TestACustomersDiagnosisHasNoneOfTheOperatorsWords(t *testing.T) {
	const refused = "10.0.0.1 is a private address: use a public one, or allow it with --allow-network 10.0.0.1/32"
	active := state.Status{Status: state.Active}
	diagnoses := []Diagnosis{
		{View: View{Status: state.Status{Status: state.Rejected, Error: &state.Problem{Pointer: "/delivery_url", Detail: refused}}}},
		{View: View{Status: state.Status{Status: state.PendingVerification, LastError: refused}}},
		{View: View{Status: state.Status{Status: state.Paused, Reason: state.ReasonFailures, LastError: "connecting to the proxy: refused; check --proxy"}}},
		{View: View{Status: state.Status{Status: state.Active, FailingSince: written, LastError: "DNS: check eep-stream's resolver"}}},
		{View: View{Status: state.Status{Status: state.Paused, Reason: state.ReasonRequested}}},
		{View: View{Status: active}, Processors: new(0)},
	}
	for _, reason := range stall.Reasons() {
		s := Stall{Reason: reason, Host: "secret-host", Topic: "secret-topic", Detail: "secret", Cause: reason.Cause(), Fix: reason.Fix()}
		diagnoses = append(diagnoses, Diagnosis{View: View{Status: active}, Stalls: []Stall{s}})
	}
	for _, d := range diagnoses {
		d.Answered, d.Lag = true, &Lag{}
		d.Explanation, d.ForCustomer = d.explain(), d.explainToCustomer()
		shown := Caller{}.shownDiagnosis(d)
		for _, word := range []string{"--", "`", "eep-stream", "Kafka", "processor", "proxy", "secret"} {
			if strings.Contains(shown.Explanation, word) || shown.Stalls != nil || shown.Processors != nil {
				t.Errorf("a customer is told %q, with %v", shown.Explanation, shown.Stalls)
			}
		}
		if ours := d.Processors != nil || len(d.Stalls) > 0 && d.Stalls[0].Reason.Operators(); ours != (shown.Explanation == ourDelay) {
			t.Errorf("%+v is explained as %q", d.Stalls, shown.Explanation)
		}
	}
}

func FuzzParsePlace(f *testing.F) {
	f.Add(place{12, "a/b"}.cursor(ByDelay))
	f.Fuzz(func(t *testing.T, cursor string) {
		if p, valid := parsePlace(cursor, ByDelay); valid {
			if again, valid := parsePlace(p.cursor(ByDelay), ByDelay); !valid || again != p {
				t.Errorf("%+v comes back as %+v", p, again)
			}
		}
	})
}
