package integration

import (
	"cmp"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// Random keys make random calls over every route, while a processor delivers random events to endpoints that
// acknowledge, fail and echo. No reply and no request may hold anything that its reader has no grant for.
//
//	grants_routes_test.go  one rule for each route and MCP tool: add a new one there
//	grants_reading_test.go the calls that read events: add a new parameter there
//	grants_repair_test.go  the calls that trace, count and send again
//	grants_console_test.go one rule for each page and form of the console: add a new one there
//	grants_forms_test.go   the calls of its forms
//	grants_browser_test.go how it is asked
//	grants_tools_test.go   the calls of MCP tools
//	grants_bodies_test.go  the fields that calls set: add a new field there
//	grants_model_test.go   keys, events and subscriptions, and who may have what
//	grants_marks_test.go   the endpoints, and the search of replies and requests

var grantSeeds = flag.Uint64("grant-seeds", 2, "how many seeds TestNoKeyLearnsAnythingOutsideItsGrants plays")

const (
	fewestGrantRounds   = 6
	mostGrantRounds     = 80
	grantCallsEachRound = 30
	enoughSeen          = 3
)

// grantWorld is one seed's deployment, and the test's own account of it. Only the test's goroutine uses it.
type grantWorld struct {
	*rand.Rand
	t         *testing.T
	d         *deployment
	api       apiCaller
	endpoints *testbed.Receiver
	// witness receives every event, and so tells when the processor has matched them.
	witness *subscriber

	// keys begins with an admin's, which is never revoked.
	keys          []*grantKey
	subscriptions []*grantSubscription
	events        []*grantEvent
	// wide and narrowed are the subscriptions that narrowAndRepair made in the last two rounds.
	wide, narrowed *grantSubscription
	// cursors are those that any key was given.
	cursors []string
	began   time.Time
	marks   map[string]*grantMark
	// searched counts the endpoints' requests that have been searched, by method.
	searched map[string]int
	// seen counts what has happened, so that a run in which too little did cannot pass.
	seen map[string]int
}

// A seed fixes the keys and the random choices. What the processor has done by the time of a call still varies.
func TestNoKeyLearnsAnythingOutsideItsGrants(t *testing.T) {
	t.Parallel()
	for seed := range *grantSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newGrantWorld(t, seed)
			w.produce(40)
			for round := 0; round < fewestGrantRounds || w.unseen() != nil; round++ {
				if round == mostGrantRounds {
					t.Fatal(w.unseen())
				}
				w.playRound(round)
			}
			w.d.stop(w.d.processors[0])
			w.searchRequests()
			t.Log(w.seen)
		})
	}
}

func newGrantWorld(t *testing.T, seed uint64) *grantWorld {
	w := &grantWorld{
		Rand: rand.New(rand.NewPCG(seed, 7)), t: t, d: deploy(t, 2), began: time.Now().UTC(),
		marks: map[string]*grantMark{}, searched: map[string]int{}, seen: map[string]int{},
	}
	w.endpoints = w.d.newReceiver()
	w.endpoints.Answer(grantEndpointScript())

	addrs, err := testbed.FreeAddrs(1)
	must(t, err)
	flags := []string{
		"--api-listen=" + addrs[0], "--api-keys=" + writeFile(t, "keys.json", string(w.keysFile().json())),
		"--gates=" + writeFile(t, "gates.json", string(grantGates.json())), "--notice-after=1s",
	}
	w.witness = w.d.newSubscriber("witness", batchesOf(100).with(fields{"tier": "staff"}))
	if seed%2 == 1 {
		sealKey := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))
		flags = append(flags, "--seal-keys="+writeFile(t, "seal.keys", sealKey+"\n"))
	}
	w.d.start(flags...)
	w.api = apiCaller{t: t, base: "http://" + addrs[0]}
	w.witness.update(nil, "active")
	return w
}

func (w *grantWorld) playRound(round int) {
	var weighted []string
	for _, route := range slices.Sorted(maps.Keys(grantRules)) {
		weighted = append(weighted, slices.Repeat([]string{route}, grantRules[route].weight)...)
	}
	// Each route is called once, and more often while it has seldom succeeded, so that a run does not wait for a rare one.
	routes := slices.Sorted(maps.Keys(grantRules))
	for _, route := range routes {
		if w.seen[route] < min(round, enoughSeen) {
			routes = append(routes, route, route)
		}
	}
	for range grantCallsEachRound {
		routes = append(routes, anyOf(w, weighted...))
	}
	w.Shuffle(len(routes), func(i, j int) { routes[i], routes[j] = routes[j], routes[i] })
	var touched []*grantSubscription
	for _, route := range routes {
		key := w.someKey()
		if w.oneIn(6) || grantRules[route].forAdmins && w.oneIn(2) {
			key = w.keys[0]
		}
		target := w.targetFor(key)
		w.call(route, key, target)
		if !slices.Contains(touched, target) {
			touched = append(touched, target)
		}
	}
	w.produce(8)
	w.readBySavedSelection()
	w.narrowAndRepair()
	for _, s := range touched {
		w.readAsEveryKey(s, 3)
	}
	w.tryAllThatIsForbidden(touched[len(touched)-1])
	w.searchRequests()
	if w.t.Failed() {
		w.t.FailNow()
	}
}

// produce writes random events, and waits until the processor has matched them.
func (w *grantWorld) produce(count int) {
	var all, valid []*kgo.Record
	for range count {
		event, record := w.newEvent()
		if all = append(all, record); event.valid() {
			valid = append(valid, record)
		}
	}
	w.d.produce(all...)
	w.witness.awaitAll(valid)
}

// readAsEveryKey finds what one random read would have to be lucky to: any key of the owner that can now read too much.
// It takes one in so many of the routes.
func (w *grantWorld) readAsEveryKey(s *grantSubscription, oneIn int) {
	for _, route := range slices.Sorted(maps.Keys(grantRules)) {
		if !grantRules[route].reads || s.deleted || !w.oneIn(oneIn) {
			continue
		}
		_, whole := w.call(route, w.keys[0], s)
		for _, key := range w.keys[1:] {
			if key.owner != s.owner || !key.revokedAt.IsZero() {
				continue
			}
			reply, _ := w.call(route, key, s)
			if reply.code == http.StatusOK && slices.ContainsFunc(whole, func(m *grantMark) bool { return m.event != nil && !key.mayLearn(m) }) {
				w.seen[seenWithheld]++
			}
		}
	}
}

// tryAllThatIsForbidden has half of the keys plan a call on each route, and make it if it must be refused.
func (w *grantWorld) tryAllThatIsForbidden(s *grantSubscription) {
	for _, route := range slices.Sorted(maps.Keys(grantRules)) {
		for _, key := range w.keys {
			if w.oneIn(2) {
				continue
			}
			if c := w.plan(route, key, s); c.forbidden {
				w.send(route, key, s, c)
			}
		}
	}
}

func (w *grantWorld) plan(route string, key *grantKey, target *grantSubscription) grantCall {
	c := grantRules[route].plan(w, key, target)
	c.forbidden = c.forbidden || key.ended() && !grantRules[route].keyless || grantRules[route].forAdmins && !key.admin
	return c
}

// call makes one call by the route's rule, and returns the reply with the marks in it.
func (w *grantWorld) call(route string, key *grantKey, target *grantSubscription) (apiAnswer, []*grantMark) {
	c := w.plan(route, key, target)
	// Another owner's subscription is as hidden as its events.
	if strings.Contains(route, "{id}") && c.id == "" && c.send == nil && !target.deleted && !key.owns(target) {
		c.hidden = target.id
	}
	return w.send(route, key, target, c)
}

func (w *grantWorld) send(route string, key *grantKey, target *grantSubscription, c grantCall) (apiAnswer, []*grantMark) {
	words := strings.Fields(route)
	filled := strings.NewReplacer("{id}", cmp.Or(c.id, target.id), "{event_id}", c.eventID)
	method, path, body := words[0], filled.Replace(words[1])+c.query, ""
	inConsole := strings.HasPrefix(path, "/console")
	if inConsole {
		body = c.form.Encode()
	} else if tool, is := strings.CutPrefix(route, grantToolPrefix); is {
		body = string(grantRPC("tools/call", fields{"name": tool, "arguments": c.body}).json())
	} else if c.body != nil {
		body = string(c.body.json())
	}
	request := func(hide *strings.Replacer) apiAnswer {
		if inConsole {
			return w.browse(key, method, hide.Replace(path), hide.Replace(body))
		} else if path == "/mcp" {
			return w.api.as(key.token).answerOfMCP(hide.Replace(body))
		}
		reply, err := w.api.as(key.token).try(method, hide.Replace(path), []byte(hide.Replace(body)))
		must(w.t, err)
		return reply
	}
	if c.send == nil {
		c.send = func() (apiAnswer, string) { return request(strings.NewReplacer()), path + " " + body }
	}
	reply, sent := c.send()
	story := fmt.Sprintf("%v: %s %s: %d", key, method, sent, reply.code)
	w.requireLikeAbsent(key, c.hidden, reply, story, request)

	switch succeeded := reply.code/100 == 2 || reply.code == http.StatusSeeOther; {
	case reply.code >= 500:
		w.t.Errorf("%s %s", story, reply.raw)
	case succeeded && c.forbidden:
		w.t.Errorf("this had to be refused:\n%s\nit may be about %v", story, target)
		fallthrough // the account must follow, to show what leaks by it
	case succeeded:
		w.seen[route]++
		if c.apply != nil {
			c.apply(reply, story)
		}
		if inConsole && method == http.MethodGet && w.oneIn(2) {
			w.followLinks(key, reply, sent)
		}
	case c.forbidden:
		w.seen[route+" refused"]++
	}
	return reply, w.searchReply(key, c, reply, sent, story)
}

// What must happen, beside a success on every route and a refusal on those that have any.
const (
	seenScopedCreation = "a subscription created by a scoped key"
	seenScopedDelivery = "an event sent to a scoped key's endpoint"
	seenSecretSent     = "a header value or token sent to its endpoint"
	seenScopedRead     = "an event's id read by a scoped key"
	seenEcho           = "an event's content echoed to a key that is no admin's"
	seenWithheld       = "a read that left out what an admin gets"
	seenRenewal        = "a renewal"
	seenNotice         = "a notice sent"

	// These count only keys that are no admin's.
	seenBorrowedCursor = "events read from the cursor of another call"
	seenSavedRead      = "events read by a saved selection"
	seenTemplateRead   = "events read through a template"
	seenPolled         = "events given to a poll"
	seenStreamed       = "events given to a stream"
	seenCounted        = "a type counted more than once"
	seenTraced         = "a verdict on an event that was found"
	seenHiddenTraced   = "a trace of a hidden event"
	seenRedelivered    = "events accepted for redelivery"
	seenLetters        = "dead letters listed"
	seenRedriven       = "dead letters accepted for a redrive"
	seenActivity       = "events counted in activity"
	seenPreviewed      = "events previewed in a form"
	seenLettersPage    = "dead letters on a page"
	seenFollowed       = "a link followed"
	seenLikeAbsent     = "a hidden event answered like an absent one, with "
)

func (w *grantWorld) unseen() (err error) {
	wanted := []string{
		seenScopedCreation, seenScopedDelivery, seenSecretSent, seenScopedRead, seenEcho, seenWithheld, seenRenewal, seenNotice,
		seenBorrowedCursor, seenSavedRead, seenTemplateRead, seenPolled, seenStreamed, seenCounted, seenLikeAbsent + "200", seenLikeAbsent + "410",
		seenTraced, seenHiddenTraced, seenRedelivered, seenLetters, seenRedriven, seenActivity, seenPreviewed, seenLettersPage, seenFollowed,
		seenLikeAbsent + "202", seenLikeAbsent + "404",
	}
	for route, rule := range grantRules {
		if wanted = append(wanted, route); !rule.neverRefused {
			wanted = append(wanted, route+" refused")
		}
	}
	for _, what := range wanted {
		if w.seen[what] < enoughSeen {
			err = errors.Join(err, fmt.Errorf("too little to prove anything: %d times %q", w.seen[what], what))
		}
	}
	return err
}

func (w *grantWorld) oneIn(n int) bool { return w.IntN(n) == 0 }

func anyOf[T any](w *grantWorld, choices ...T) T { return choices[w.IntN(len(choices))] }
