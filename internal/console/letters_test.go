package console_test

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/testbed"
)

func TestSomeOrAllLettersAreRedriven(t *testing.T) {
	s := startFormSite(t)
	list := func(query string) formPage {
		return s.open(s.customer, "/console/dead-letters"+query).wants(http.StatusOK)
	}
	list("").wants(http.StatusOK, "No dead letters")
	s.endpoint.Answer(func(testbed.Request) testbed.Reply {
		return testbed.Reply{Status: http.StatusInternalServerError, Body: injected}
	})
	id := s.subscribe("on_exhausted", "dead_letter")
	for _, event := range []string{"first", "second", injected} {
		s.publish(event, "ours", 1)
	}
	count := func(badge string, want int) {
		t.Helper()
		s.await(badge, func() bool { return strings.Count(list("").source, ">"+badge+"<") == want })
	}
	count("Unresolved", 3)
	trace := list("").wants(http.StatusOK, "HTTP 500").href("Trace")
	s.await("the reply in the trace", func() bool { return strings.Contains(s.open(s.customer, trace).text(), "HTTP 500, reply: "+injected) })
	list("").press("Redrive the chosen").wants(http.StatusBadRequest, "No letter is chosen")
	newest := strconv.FormatInt(succeeded(s.operator.DeadLetters(t.Context(), id, manage.LettersQuery{})).Letters[0].Offset, 10) + ":" + id

	s.endpoint.Answer(testbed.Always(http.StatusOK))
	stranger := s.newKey(`{"owner": "globex", "sources": ["*"]}`).Token
	s.open(stranger, "/console/dead-letters").wants(http.StatusOK, "No dead letters")
	s.open(stranger, "/console/dead-letters?subscription="+id).wants(http.StatusNotFound).lacks("second")
	asked := list("").press("Redrive the chosen", "letter", newest).wants(http.StatusOK, "Redrive the chosen letters?")
	action, form := asked.form("Redrive")
	s.post(stranger, action, form).wants(http.StatusOK, "no such subscription")
	if got := s.endpoint.Acknowledged(); len(got) > 0 {
		t.Errorf("%q were sent before the owner's answer", got)
	}

	asked.press("Redrive").wants(http.StatusOK, "of 1 delivered")
	count("Resolved", 1)
	list("?show=unresolved").lacks(">Resolved<").press("Redrive all unresolved").press("Redrive").wants(http.StatusOK, "of 2 delivered")
	count("Resolved", 3)
	list("?subscription="+id).press("Redrive all unresolved").press("Redrive").wants(http.StatusOK, "no letter to redrive")
	if got := s.endpoint.Requests(); len(s.endpoint.Acknowledged()) != 3 {
		t.Errorf("%d requests have delivered %q", len(got), s.endpoint.Acknowledged())
	}
}

func TestEachRedriveCountsAsACall(t *testing.T) {
	s := startFormSite(t)
	key := s.newKey(`{"owner": "small", "sources": ["*"], "limits": {"calls_per_minute": 2}}`).Token
	form := url.Values{"confirmed": {"yes"}}
	for i := range 20 {
		form.Add("letter", "0:sub"+strconv.Itoa(i))
	}
	p := s.post(key, "/console/dead-letters/redrive", form).wants(http.StatusOK, "calls_per_minute")
	if asked := strings.Count(p.text(), "no such subscription"); asked < 2 || asked > 4 {
		t.Errorf("%d redrives were asked for", asked)
	}
}
