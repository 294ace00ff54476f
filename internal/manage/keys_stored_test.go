package manage

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/eep-stream/eep-stream/internal/kafka/topics"
	"github.com/eep-stream/eep-stream/internal/state/apikey"
	"github.com/eep-stream/eep-stream/internal/state/store"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/state"
)

const (
	acmeScope   = `{"match":"all","conditions":[{"path":"data.tenant_id","op":"eq","value":"acme"}]}`
	scopedAcme  = `{"owner":"acme","scope":` + acmeScope + `}`
	keyPatience = 30 * time.Second
)

// keysLog is a log that a test may read while it is written.
type keysLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *keysLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *keysLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// keysProcessor is one processor's keys, with a file that holds twoKeys.
type keysProcessor struct {
	Caller
	t    *testing.T
	ring *Keyring
	said *keysLog
}

func keysBroker(t *testing.T) *kfake.Cluster {
	names := topics.NamesFor("eep.", "")
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, names.Subscriptions, names.Status, names.Checkpoints))
	t.Cleanup(broker.Close)
	return broker
}

func newKeysProcessor(t *testing.T, broker *kfake.Cluster) keysProcessor {
	p := keysProcessor{t: t, said: new(keysLog)}
	s := store.New(store.Config{
		KafkaOptions: []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...)}, Names: topics.NamesFor("eep.", ""),
		Validator: &table.Validator{}, Logger: slog.New(slog.NewTextHandler(p.said, nil)),
	})
	p.must(s.Open())
	t.Cleanup(s.Close)
	p.Caller = New(s).As(Admin())
	p.ring = NewKeyring(p.Service, mustParseKeys(t, twoKeys))
	return p
}

// withKeysTopic makes the test parallel, as most wait for something to lapse.
func withKeysTopic(t *testing.T) (keysProcessor, *kfake.Cluster) {
	t.Parallel()
	broker := keysBroker(t)
	p := newKeysProcessor(t, broker)
	p.createTopic()
	return p, broker
}

func (p keysProcessor) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p keysProcessor) createTopic() {
	p.t.Helper()
	_, err := kadm.NewClient(p.store.Client()).CreateTopic(p.t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact")}, p.names.Keys)
	p.must(err)
}

func (p keysProcessor) create(body string) NewKey {
	p.t.Helper()
	created, err := p.CreateKeyFrom(p.t.Context(), []byte(body))
	p.must(err)
	return created
}

func (p keysProcessor) key(token string) *Key {
	p.t.Helper()
	key, err := p.ring.Find(p.t.Context(), token)
	p.must(err)
	return key
}

func (p keysProcessor) until(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(keyPatience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("never: %s\n%s", what, p.said)
		}
	}
}

func (p keysProcessor) awaitAnswer(token string, status int, words string) {
	p.t.Helper()
	p.until(fmt.Sprintf("%d %s", status, words), func() bool {
		_, err := p.ring.Find(p.t.Context(), token)
		return answers(err, status, words)
	})
}

func (p keysProcessor) awaitLog(words string) {
	p.t.Helper()
	p.until("the log says "+words, func() bool { return strings.Contains(p.said.String(), words) })
}

func (p keysProcessor) review() {
	var reviewing sync.WaitGroup
	reviewing.Go(func() { p.ring.Review(p.t.Context()) })
	p.t.Cleanup(reviewing.Wait)
}

func answers(err error, status int, words string) bool {
	problem, is := errors.AsType[*state.Problem](err)
	return err == nil && status == http.StatusOK || is && problem.Status == status && strings.Contains(problem.Error(), words)
}

func TestAKeyWorksElsewhereAtOnceAndEndsWhenRevoked(t *testing.T) {
	p, broker := withKeysTopic(t)
	other := newKeysProcessor(t, broker)
	other.awaitAnswer(apikey.NewToken(), 401, "send a known key")
	created, kept := p.create(scopedAcme), p.create(scopedAcme)
	key := other.key(created.Token)
	if key.owner != "acme" || key.scope != acmeScope || !key.hasSource("") || key.admin {
		t.Errorf("the key grants %+v", key.Grants)
	}

	for range 2 {
		err := other.ring.As(key).whileAllowed(t.Context(), nil, func(ctx context.Context) error {
			done, err := p.RevokeKey(t.Context(), created.ID, KeepSubscriptions)
			if err != nil || done.Owner != "acme" || done.OtherKeys != 1 {
				t.Errorf("revoking gives %+v, %v", done, err)
			}
			<-ctx.Done()
			return ctx.Err()
		})
		if !answers(err, 401, "") {
			t.Errorf("a stream of the key ends with %v", err)
		}
	}
	other.awaitAnswer(created.Token, 401, "")
	p.must(other.ring.As(other.key(kept.Token)).whileAllowed(t.Context(), nil, func(context.Context) error { return nil }))
	if listed, err := other.ListKeys(t.Context(), "acme"); err != nil || len(listed) != 1 || listed[0].ID != kept.ID {
		t.Errorf("the list is %+v, %v", listed, err)
	}
	if _, err := p.RevokeKey(t.Context(), kept.Token, KeepSubscriptions); !answers(err, 400, kept.ID) || answers(err, 400, kept.Token) {
		t.Errorf("revoking by the token gives %v", err)
	}
	if _, err := p.RevokeKey(t.Context(), "key_0", KeepSubscriptions); !answers(err, 404, "") {
		t.Errorf("revoking an unknown id gives %v", err)
	}
	if said := p.said.String(); !strings.Contains(said, created.ID) || strings.Contains(said, "eepk_") {
		t.Errorf("the log must have the id and not the key:\n%s", said)
	}
}

func TestDefaultLimitsAreOnlyForCustomersInTheTopic(t *testing.T) {
	p, _ := withKeysTopic(t)
	const named = `"limits":{"readers":3.0,"subscriptions":0}`
	for _, c := range []struct {
		key  *Key
		want Limits
	}{
		{p.key(p.create(scopedAcme).Token), Limits{1000, 4 << 20, 1200, 20, 60}},
		{p.key(p.create(`{"owner":"a","sources":["*"],` + named + `}`).Token), Limits{0, 4 << 20, 1200, 3, 60}},
		{p.key(p.create(`{"owner":"a","admin":true,` + named + `}`).Token), Limits{Readers: 3}},
		{p.key("first-private-key"), Limits{}},
		{&mustParseKeys(t, `{"keys":[{"key":"k","owner":"a",`+named+`}]}`)[0], Limits{Readers: 3}},
	} {
		if c.key.limits != c.want {
			t.Errorf("%+v, want the limits %+v", c.key.Grants, c.want)
		}
	}
}

func TestABadRequestMakesNoKey(t *testing.T) {
	p, _ := withKeysTopic(t)
	const sound = `{"owner":"a","sources":["*"],`
	for body, want := range map[string]string{
		``:                             "not valid JSON",
		`[` + scopedAcme + `]`:         "must be a JSON object",
		`{"admin":true}`:               "/owner: is required",
		`{"owner":"a"}`:                "could receive nothing",
		sound + `"scope":null}`:        "/scope: is empty",
		sound + `"scopes":{}}`:         `did you mean "scope"`,
		sound + `"Admin":true}`:        "unknown field",
		sound + `"owner":"b"}`:         "is repeated",
		sound + `"key":"my-own"}`:      "/key: is generated",
		sound + `"expires_in":0}`:      "/expires_in: must be from 1",
		sound + `"expires_in":1e30}`:   "/expires_in: expected a whole number",
		sound + `"expires_in":"1h"}`:   "/expires_in: expected a whole number",
		sound + `"limits":{"cpus":1}}`: "/limits/cpus: unknown field",
		sound + `"admin":true,"scope":` + acmeScope + `}`:      "an admin's key cannot have a scope",
		`{"owner":"a","sources":[],"scope":` + acmeScope + `}`: "could receive nothing",
	} {
		if _, err := p.CreateKeyFrom(t.Context(), []byte(body)); !answers(err, 400, want) {
			t.Errorf("%s gives %v, want %q", body, err, want)
		}
	}
	if listed, err := p.ListKeys(t.Context(), ""); err != nil || len(listed) != 0 {
		t.Errorf("the list is %+v, %v", listed, err)
	}
}

func TestEndedKeysAreRemovedAfterAWeek(t *testing.T) {
	p, _ := withKeysTopic(t)
	put := func(expires, revoked time.Time) (token, id string) {
		token = apikey.NewToken()
		r := apikey.Record{Hash: apikey.HashOf(token), Fields: KeyFields{Owner: "a"}, ExpiresAt: expires, RevokedAt: revoked}
		p.must(p.writeKeys(t.Context(), kgo.Record{Key: []byte(r.Hash.ID()), Value: r.Encode()}))
		return token, r.Hash.ID()
	}
	lately, longAgo := time.Now().Add(-time.Hour), time.Now().Add(-endedKeysKeptFor-time.Hour)
	expired, expiredID := put(lately, time.Time{})
	_, revokedID := put(time.Time{}, lately)
	_, oldID := put(longAgo, time.Time{})
	_, oldRevokedID := put(time.Time{}, longAgo)

	p.create(scopedAcme)

	p.must(p.syncKeys(t.Context()))
	for id, want := range map[string]bool{expiredID: true, revokedID: true, oldID: false, oldRevokedID: false} {
		if r, _ := p.store.Keys.Get(id); (r != nil) != want {
			t.Errorf("%s is %+v, want kept: %t", id, r, want)
		}
	}
	p.awaitAnswer(expired, 401, "the key expired at")
}

func TestABadRecordHurtsNoOtherKey(t *testing.T) {
	p, _ := withKeysTopic(t)
	good, spoilt := p.create(scopedAcme), p.create(scopedAcme)
	claim := apikey.Record{Hash: apikey.HashOf(good.Token), Fields: KeyFields{Owner: "other", Admin: true}}.Encode()
	p.must(p.writeKeys(t.Context(),
		kgo.Record{Key: []byte(good.Token), Value: []byte("{}")},
		kgo.Record{Key: []byte(apikey.HashOf("other").ID()), Value: claim},
		kgo.Record{Key: []byte(spoilt.ID), Value: []byte(`{"v":2}`)},
	))

	p.awaitAnswer(spoilt.Token, 401, "")
	p.awaitLog("written by a newer release")
	if key := p.key(good.Token); key.owner != "acme" || key.admin || strings.Contains(p.said.String(), good.Token) {
		t.Errorf("the good key grants %+v, and the log is:\n%s", key.Grants, p.said)
	}
	if _, err := p.RevokeKey(t.Context(), spoilt.ID, DeleteSubscriptions); !answers(err, 409, "owner is unknown") {
		t.Errorf("deleting the subscriptions of an unknown owner gives %v", err)
	}
	_, err := p.RevokeKey(t.Context(), spoilt.ID, KeepSubscriptions)
	p.must(err)
	if listed, err := p.ListKeys(t.Context(), ""); err != nil || len(listed) != 2 || listed[0].Status != "unreadable" || listed[1].ID != good.ID {
		t.Errorf("the list is %+v, %v", listed, err)
	}
}

// failFetches has the broker refuse every fetch with the code that is set, unless that is 0.
func failFetches(broker *kfake.Cluster) *atomic.Int32 {
	var code atomic.Int32
	broker.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		resp := r.ResponseKind().(*kmsg.FetchResponse)
		resp.ErrorCode = int16(code.Load())
		return resp, nil, resp.ErrorCode != 0
	})
	return &code
}

func TestAStaleViewHonoursNoStoredKey(t *testing.T) {
	p, broker := withKeysTopic(t)
	p.review()
	created, revoked := p.create(scopedAcme), p.create(scopedAcme)
	key := p.key(created.Token)
	p.key(revoked.Token)
	failure := failFetches(broker)
	failure.Store(int32(kerr.NotLeaderForPartition.Code))

	err := p.ring.As(key).whileAllowed(t.Context(), nil, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
	if !answers(err, 503, "not up to date") {
		t.Errorf("a stream ends with %v", err)
	}
	p.must(p.writeKeys(t.Context(), kgo.Record{Key: []byte(revoked.ID)}))
	p.awaitAnswer(revoked.Token, 503, "not up to date")
	p.awaitAnswer("first-private-key", 200, "")
	p.awaitAnswer("a-wrong-key-of-the-file", 401, "")
	p.awaitLog("stored API keys get a 503")

	failure.Store(0)
	p.awaitAnswer(created.Token, 200, "")
	p.awaitAnswer(revoked.Token, 401, "")
	p.awaitLog("accepted again")
}

func TestAnOpenTransactionCannotHideARevocation(t *testing.T) {
	p, broker := withKeysTopic(t)
	created, revoked := p.create(scopedAcme), p.create(scopedAcme)
	p.key(revoked.Token)
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.TransactionalID("other"))
	p.must(err)
	defer producer.Close()
	p.must(producer.BeginTransaction())
	p.must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: p.names.Keys, Key: []byte(created.ID)}).FirstErr())
	p.must(p.writeKeys(t.Context(), kgo.Record{Key: []byte(revoked.ID)}))

	p.awaitAnswer(revoked.Token, 503, "not up to date")
	p.awaitLog("left a transaction open on topic eep.keys")

	p.must(producer.EndTransaction(t.Context(), kgo.TryAbort))
	p.awaitAnswer(revoked.Token, 401, "")
	p.awaitAnswer(created.Token, 200, "")
}

func TestStoredKeysAreOffWithoutTheTopicOrTheRightToIt(t *testing.T) {
	t.Parallel()
	broker := keysBroker(t)
	p := newKeysProcessor(t, broker)
	if _, err := p.CreateKeyFrom(t.Context(), []byte(scopedAcme)); !answers(err, 503, "eep-stream topics apply") {
		t.Errorf("without the topic, creating gives %v", err)
	}
	p.awaitAnswer(apikey.NewToken(), 503, "stored API keys are off")
	p.awaitAnswer("first-private-key", 200, "")
	if n := strings.Count(p.said.String(), `"a feature is off" feature="stored API keys"`); n != 1 {
		t.Errorf("the log says %d times that the keys are off:\n%s", n, p.said)
	}

	p.createTopic()
	// Creating a key starts a reader of the subscriptions, which the failure below would stop for good.
	created := newKeysProcessor(t, broker).create(scopedAcme)
	p.key(created.Token)

	failure := failFetches(broker)
	failure.Store(int32(kerr.TopicAuthorizationFailed.Code))
	p.awaitAnswer(created.Token, 503, "stored API keys are off")
	p.awaitLog("TOPIC_AUTHORIZATION_FAILED")
	failure.Store(0)
	p.awaitAnswer(created.Token, 200, "")

	_, err := kadm.NewClient(p.store.Client()).DeleteTopic(t.Context(), p.names.Keys)
	p.must(err)
	p.createTopic()
	p.awaitAnswer(created.Token, 401, "")
	p.key(p.create(scopedAcme).Token)
}

func TestAScopeNarrowsNothingAndARevocationReachesOnlyItsOwner(t *testing.T) {
	p, _ := withKeysTopic(t)
	p.must(p.Load(t.Context()))
	for id, more := range map[string]string{
		"bare": `,"owner":"acme"`, "scoped": `,"owner":"acme","scope":` + acmeScope, "notices": `,"owner":"acme","feed":"notices"`,
		"wider":     `,"owner":"acme","paused":true,"scope":` + strings.Replace(acmeScope, "eq", "prefix", 1),
		"malformed": `,"owner":"acme","paused":7`, "theirs": `,"owner":"globex"`, "ours": ``,
	} {
		p.must(p.write(t.Context(), draft{id: id, value: []byte(record(more))}))
	}
	p.review()

	created := p.create(scopedAcme)
	if created.Unscoped != 2 {
		t.Errorf("%d subscriptions are said to lack the scope", created.Unscoped)
	}
	p.awaitLog("owner=acme subscriptions=2")
	p.ring.setFile(mustParseKeys(t, `keys: [{key: a-key-of-the-file, owner: globex, sources: ["*"], scope: `+acmeScope+`}]`))
	p.awaitLog("owner=globex subscriptions=1")
	if n := strings.Count(p.said.String(), "owner=acme subscriptions="); n != 1 {
		t.Errorf("the log tells %d times of one key:\n%s", n, p.said)
	}

	for _, c := range []struct {
		how, running  string
		changed, left int
	}{
		{KeepSubscriptions, "bare malformed notices ours scoped theirs", 0, 7},
		{PauseSubscriptions, "malformed ours theirs", 3, 7},
		{DeleteSubscriptions, "ours theirs", 5, 2},
	} {
		done, err := p.RevokeKey(t.Context(), created.ID, c.how)
		p.must(err)
		left, err := p.findAll(t.Context(), func(stored) bool { return true })
		p.must(err)
		var running []string
		for _, s := range left {
			if !s.pauseRequested() {
				running = append(running, s.ID)
			}
		}
		if done.Changed != c.changed || len(left) != c.left || strings.Join(running, " ") != c.running {
			t.Errorf("%s changes %d and leaves %d, of which %q are not paused", c.how, done.Changed, len(left), running)
		}
	}
}
