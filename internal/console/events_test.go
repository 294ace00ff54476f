package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestEventsAreSearchedAndPaged(t *testing.T) {
	s := startFormSite(t)
	s.open(s.customer, "/console/events").wants(http.StatusOK, "No events yet")
	for i := range 60 {
		s.publish(fmt.Sprintf("e-%02d", i), "ours", i)
	}
	s.publish("other", "theirs", 100)
	search := func(query string) formPage { return s.open(s.customer, "/console/events?"+query) }

	first := search("type=order.*").wants(http.StatusOK, "e-59", "e-10").lacks("e-09", "theirs")
	first.follow("Next").wants(http.StatusOK, "e-09", "e-00").lacks("e-10", `rel="next"`)
	search("order=oldest&from=1h").wants(http.StatusOK, "e-00").lacks("e-50")
	search("id=e-07&source=shop&subject="+url.QueryEscape(injected)).lacks("e-08").follow("e-07").wants(http.StatusOK, `"total": 7`)
	search(`filter={"match":"all","conditions":[{"path":"data.total","op":"gt","value":58}]}`).wants(http.StatusOK, "e-59").lacks("e-58", "theirs")
	search("id=other").wants(http.StatusOK, "No event matches")
	s.open(s.customer, "/console/events/event?id=other").wants(http.StatusNotFound)
	s.open(s.admin, "/console/events/event?id=other").wants(http.StatusOK, "order.theirs")

	for control, value := range map[string]string{"filter": "{", "from": "soon", "type": "a.*.b", "subscription": "none"} {
		if p := search(control + "=" + value); p.status < http.StatusBadRequest || p.textOf(control+".error") == "" {
			t.Errorf("%s=%s gives a %d", control, value, p.status)
		}
	}
}

func TestAnEventIsTracedAndRedelivered(t *testing.T) {
	s := startFormSite(t)
	id := s.subscribe("filter.0.path", "data.total", "filter.0.op", "gt", "filter.0.type", "number", "filter.0.value", "100")
	s.publish("small", "ours", 1)
	s.publish("other", "theirs", 500)
	s.publish(injected, "ours", 500)
	trace := func(event string) formPage {
		return s.open(s.customer, "/console/events/trace?subscription="+id+"&id="+url.QueryEscape(event))
	}
	s.await("the verdict", func() bool { return strings.Contains(trace(injected).source, `data-verdict="delivered"`) })

	s.open(s.customer, "/console/events/trace").wants(http.StatusOK, "Give an event's id")
	trace("other").wants(http.StatusOK, "Not found").lacks("theirs", "Redeliver")
	trace("small").press("Redeliver").press("Redeliver").wants(http.StatusConflict, "does not select")
	s.open(s.customer, "/console/events?subscription="+id).lacks("id=small").follow(injected).wants(http.StatusOK, "Delivered")

	p := s.open(s.customer, "/console/events").follow(injected).follow(id).wants(http.StatusOK, "Delivered", "HTTP 200")
	asked := p.press("Redeliver").wants(http.StatusOK, "Send this event again?")
	if len(s.endpoint.Requests()) != 1 {
		t.Error("it was sent before the answer")
	}
	s.open(s.customer, asked.press("Redeliver").wants(http.StatusSeeOther).location).wants(http.StatusOK, "Delivered")
	s.await("the second request", func() bool {
		sent := s.endpoint.Requests()
		return len(sent) == 2 && slices.Contains(sent[1].EventIDs, injected)
	})
}
