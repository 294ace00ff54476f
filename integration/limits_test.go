package integration

import (
	"net/http"
	"strconv"
	"testing"
)

func TestARefusalNamesItsLimitAndSaysWhenToReturn(t *testing.T) {
	d := deploy(t, 1, "--api=true")
	_, api := d.startKeyed()
	limitedTo := func(owner, limit string) apiCaller {
		return api.as(issuedKeyIn(t, d.cli("keys", "create", "--owner", owner, "--source", "*", "--limit", limit, "--json")).Key)
	}
	wantSeconds := func(a apiAnswer, name string, most int) {
		t.Helper()
		if n, err := strconv.Atoi(a.header.Get(name)); err != nil || n < 1 || n > most {
			t.Errorf("%s is %q, want 1 to %d", name, a.header.Get(name), most)
		}
	}

	few := limitedTo("few", "subscriptions=1")
	s, _ := d.subscribeOver(few, nil)
	full := few.subscribe(http.StatusForbidden, s.fields.with(fields{"event_types": []string{"other"}}))
	must(t, says(full.raw, `"error":"quota_exceeded"`, `"limit":"subscriptions"`))
	if after := full.header.Get("Retry-After"); after != "" {
		t.Errorf("waiting frees no room, but Retry-After is %s", after)
	}
	few.subscribe(http.StatusOK, s.fields)

	seeker := limitedTo("seeker", "replays_per_hour=1")
	_, created := d.subscribeOver(seeker, fields{"start_from": "earliest"})
	refused := seeker.patch(http.StatusTooManyRequests, created.path(), fields{"seek": fields{"id": "again", "to": "earliest"}})
	must(t, says(refused.raw, `"error":"rate_limited"`, `"limit":"replays_per_hour"`))
	wantSeconds(refused, "Retry-After", 3600)

	busy := limitedTo("busy", "calls_per_minute=2")
	for _, want := range []struct {
		status    int
		remaining string
	}{{http.StatusOK, "1"}, {http.StatusOK, "0"}, {http.StatusTooManyRequests, "0"}} {
		a := busy.get(want.status, "/eep/subscriptions")
		for _, prefix := range []string{"RateLimit-", "X-RateLimit-"} {
			if a.header.Get(prefix+"Limit") != "2" || a.header.Get(prefix+"Remaining") != want.remaining {
				t.Errorf("want %s of 2 remaining in %v", want.remaining, a.header)
			}
			wantSeconds(a, prefix+"Reset", 60)
		}
		if want.status != http.StatusOK {
			must(t, says(a.raw, `"error":"rate_limited"`, `"limit":"calls_per_minute"`))
			wantSeconds(a, "Retry-After", 60)
		}
	}
	few.get(http.StatusOK, "/eep/subscriptions")
}
