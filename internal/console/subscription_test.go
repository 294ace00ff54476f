package console

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/state"
)

func TestUsersTextStaysTextAndSecretsStayOut(t *testing.T) {
	s := startSite(t)
	s.subscribe("a", "/fail")
	s.publish(siteMarkup)
	s.await("the failure", func() bool { return s.get(siteAcme, "/subscriptions").has("Failing") })
	s.get(siteAcme, "/subscriptions/a").want(http.StatusOK, "Retry now", `<samp class="reply">`+html.EscapeString(siteMarkup),
		"/console/events/trace?id="+strings.ReplaceAll(url.QueryEscape(siteMarkup), "+", "&#43;")+"&amp;subscription=a",
	).without("eep-stream")
	s.get(siteAcme, "").want(http.StatusOK, "Needs attention", `href="/console/subscriptions/a"`)

	for _, key := range []string{siteAdmin, siteAcme} {
		for _, path := range []string{
			"", "/subscriptions", "/subscriptions/a", "/subscriptions/" + url.PathEscape(siteMarkup),
			withQuery("/subscriptions", "q", siteMarkup, "owner", siteMarkup), withQuery("/subscriptions", "sort", siteMarkup),
			withQuery("/subscriptions/a", "event_id", siteMarkup), withQuery("/subscriptions/a/redeliver", "event_id", siteMarkup),
		} {
			s.get(key, path).without("<img src=x", siteSecret, "cannot be shown")
		}
	}
	s.post(siteAcme, "/subscriptions/a/redeliver", "event_id", siteMarkup).want(http.StatusOK, "&lt;img").without("<img src=x")
	s.follow(siteAcme, s.post(siteAcme, "/subscriptions/a/test")).want(http.StatusOK, `class="notice warn" role="status">The test event was not delivered`)
}

func TestAKeyGetsOnlyWhatItIsGranted(t *testing.T) {
	s := startSite(t)
	s.subscribe("of-acme", "/hook")
	form := url.Values{"event_ids": {"e"}, "from": {"earliest"}}
	for _, r := range subscriptionRoutes {
		if strings.Contains(r.path, "{id}") {
			path := root + strings.Replace(r.path, "{id}", "of-acme", 1)
			s.send(siteRequest(t.Context(), siteGlobex, r.method, path, form)).want(http.StatusNotFound)
		}
	}
	s.get(siteGlobex, "/subscriptions").want(http.StatusOK).without("of-acme")

	s.get(siteScoped, "/subscriptions/of-acme").want(http.StatusOK, "Limited access", "/pause", "/delete").without("/rotate", "/test", "Attempts")
	const rotate = "/subscriptions/of-acme/rotate"
	s.answer(siteScoped, rotate, s.post(siteScoped, rotate)).want(http.StatusForbidden).without("whsec_")
}

func TestEveryIDHasAPage(t *testing.T) {
	s := startSite(t)
	for _, id := range []string{"new", ".", ".."} {
		s.subscribe(id, "/")
		address, _ := (&url.URL{Path: "/"}).Parse(root + subscriptionPath(id)) // as a browser resolves it
		s.get(siteAcme, "/subscriptions").want(http.StatusOK, `href="`+address.Path+`">`+id+"<")
		s.get(siteAcme, strings.TrimPrefix(address.Path, root)).want(http.StatusOK, "<h1>"+id+"</h1>")
	}
}

func TestMalformedRecordsAndSavedSelectionsHavePages(t *testing.T) {
	s := startSite(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(s.broker.ListenAddrs()...), kgo.DefaultProduceTopic("eep.subscriptions"))
	s.must(err)
	defer client.Close()
	s.must(client.ProduceSync(t.Context(),
		kgo.KeyStringRecord("bad/"+siteMarkup, `{"owner": "acme", "event_types": 7}`),
		kgo.KeyStringRecord("saved", `{"owner": "acme", "event_types": ["*"], "delivery_method": "sse"}`),
	).FirstErr())
	for _, key := range []string{siteAdmin, siteAcme} {
		s.await("the rejection", func() bool { return s.get(key, "").want(http.StatusOK).has(">Rejected<") })
		s.get(key, "/subscriptions").want(http.StatusOK, ">Rejected<", "Read as a stream").without("<img src=x")
		s.get(key, subscriptionPath("bad/"+siteMarkup)).want(http.StatusOK, ">Rejected<", `class="notice bad"`, "/delete").without("<img src=x", "/test")
		s.get(key, "/subscriptions/saved").want(http.StatusOK, "Stream at").without("/test", "/rotate", "/replay", "Attempts")
	}
}

func TestTheListSearchesFiltersAndPages(t *testing.T) {
	s := startSite(t)
	for i := range subscriptionsPerPage + 1 {
		s.subscribe(fmt.Sprintf("sub-%02d", i), "/")
	}
	s.post(siteAcme, "/subscriptions/sub-07/pause").want(http.StatusSeeOther)
	s.await("the pause", func() bool { return s.get(siteAcme, "/subscriptions?status=paused").has("sub-07") })
	s.get(siteAcme, "/subscriptions?status=paused").without("sub-08")
	s.get(siteAcme, "/subscriptions?q=B-11").want(http.StatusOK, "sub-11").without("sub-12")
	s.get(siteAdmin, "/subscriptions?owner=globex").want(http.StatusOK, "No subscription matches")

	first := s.get(siteAcme, "/subscriptions?q=sub&sort=events").want(http.StatusOK, "sub-24", `value="events" selected`, `rel="next"`)
	next := regexp.MustCompile(`rel="next" href="/console([^"]*)"`).FindStringSubmatch(first.Body.String())[1]
	s.get(siteAcme, html.UnescapeString(next)).want(http.StatusOK, "sub-25", `value="sub"`, ">First<").without("sub-24", `rel="next"`)
}

func TestTestPauseResumeAndDelete(t *testing.T) {
	s := startSite(t)
	s.subscribe("a", "/")
	act := func(action string) visited { return s.follow(siteAcme, s.post(siteAcme, "/subscriptions/a/"+action)) }
	act("test").want(http.StatusOK, "The test event was delivered")
	act("pause").want(http.StatusOK, "Paused.")
	act("pause").want(http.StatusOK, "paused already", ">Resume<")
	act("resume").want(http.StatusOK, "Resumed.")

	asked := s.post(siteAcme, "/subscriptions/a/delete")
	s.get(siteAcme, "/subscriptions/a").want(http.StatusOK)
	s.follow(siteAcme, s.answer(siteAcme, "/subscriptions/a/delete", asked)).want(http.StatusOK, "Deleted a.")
	s.get(siteAcme, "/subscriptions/a").want(http.StatusNotFound)
}

func TestRotatingKeepsTheOldSecretUntilItIsRetired(t *testing.T) {
	const rotate, retire = "/subscriptions/a/rotate", "/subscriptions/a/retire"
	s := startSite(t)
	s.subscribe("a", "/")
	signatures := func() int {
		s.follow(siteAcme, s.post(siteAcme, "/subscriptions/a/test")).want(http.StatusOK, "was delivered")
		all := s.requests()
		return len(strings.Fields(all[len(all)-1].Get("Webhook-Signature")))
	}
	alone := signatures()

	asked := s.post(siteAcme, rotate)
	shown := s.answer(siteAcme, rotate, asked)
	secret, err := s.admin.Secret(t.Context(), "a")
	s.must(err)
	if shown.want(http.StatusOK); secret == siteSecret || !strings.Contains(html.UnescapeString(shown.Body.String()), secret) {
		t.Fatalf("the page does not show a new secret:\n%s", shown.Body)
	}
	// Loading that page again must not push the receiver's secret out.
	s.follow(siteAcme, s.answer(siteAcme, rotate, asked)).want(http.StatusOK, "left as it is", "Retire old secret").without("whsec_")
	both := signatures()

	s.follow(siteAcme, s.answer(siteAcme, retire, s.post(siteAcme, retire))).want(http.StatusOK, "is retired").without("Retire old secret")
	if left := signatures(); both-left != alone {
		t.Errorf("there are %d signatures before, %d during and %d after", alone, both, left)
	}
}

func TestReplayAndRedeliverSendAgainOnlyWhenConfirmed(t *testing.T) {
	const replayAt, redeliverAt = "/subscriptions/a/replay", "/subscriptions/a/redeliver"
	s := startSite(t)
	s.subscribe("a", "/")
	s.publish("e1")
	s.await("the delivery", func() bool { return len(s.requests()) == 1 })

	s.post(siteAcme, redeliverAt, "event_ids", " \r\n").want(http.StatusBadRequest, "Give 1 to 100 ids")
	s.post(siteAcme, redeliverAt, "event_ids", "e1", "time", "soon").want(http.StatusBadRequest, ">e1</textarea>", "Give a date")
	s.post(siteAcme, replayAt, "from", "time", "time", "2999-01-01T00:00").want(http.StatusBadRequest, "in the future", "2999-01-01T00:00")
	one, two := s.post(siteAcme, redeliverAt, "event_id", "e1"), s.post(siteAcme, redeliverAt, "event_ids", "e1\r\nnone\r\n")
	again := s.post(siteAcme, replayAt, "from", "time", "time", "2020-01-01T00:00")
	if n := len(s.requests()); n != 1 {
		t.Fatalf("%d requests before any answer", n)
	}

	s.follow(siteAcme, s.answer(siteAcme, redeliverAt, one)).want(http.StatusOK, "Redelivered 1 event.")
	s.answer(siteAcme, redeliverAt, two).want(http.StatusOK, ">Delivered<", ">Not found<", ">none</textarea>")
	s.follow(siteAcme, s.answer(siteAcme, replayAt, again)).want(http.StatusOK, "The replay has begun.", "2020-01-01 00:00:00 UTC")
	s.await("the replay", func() bool { return len(s.requests()) >= 4 })
}

func FuzzAReplayNeverMovesIntoTheFuture(f *testing.F) {
	for _, text := range []string{"2020-01-01T10:00", "2020-01-01T10:00:30", "2020-01-01 10:00:00+02:00", "2999-01-01T00:00", "", "Z"} {
		f.Add(text)
	}
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		to, q, fault := replayForm{Time: text}.target(now)
		if at, _ := time.Parse(time.RFC3339, to); (to == "") == (fault == "") || to == state.Now || at.After(now) || fault == "" && q.Title == "" {
			t.Errorf("%q gives %q, %+v and %q", text, to, q, fault)
		}
	})
}
