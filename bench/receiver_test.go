package main

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
)

type delivery struct {
	subscriber int
	body       []byte
	secret     string
}

func TestReceiverCountsOnlyACorrectRun(t *testing.T) {
	events, err := syntheticCorpus(syntheticBytes)
	if err != nil {
		t.Fatal(err)
	}
	plan := planTraffic(events, 0, 12, 2, 3, decoyKinds)
	var correct []delivery
	for i, tenant := range plan.tenants {
		if tenant >= 0 {
			correct = append(correct, delivery{int(tenant), events.event(i, tenant), generatedSecret})
		}
	}
	decoy := delivery{0, events.event(0, plan.tenants[0]), generatedSecret}

	for _, test := range []struct {
		name      string
		change    func(run []delivery) []delivery
		complaint string
	}{
		{"correct", func(run []delivery) []delivery { return run }, ""},
		{"a repeat", func(run []delivery) []delivery { return append(run, run[0]) }, ""},
		{"one lost", func(run []delivery) []delivery { return run[1:] }, "1 deliveries are missing"},
		{"a repeat in place of another", func(run []delivery) []delivery { run[1] = run[0]; return run }, "1 deliveries are missing"},
		{"to another subscriber", func(run []delivery) []delivery { run[0].subscriber++; return run }, "not its own"},
		{"a decoy", func(run []delivery) []delivery { return append(run, decoy) }, "not its own"},
		{"cut short", func(run []delivery) []delivery { run[0].body = run[0].body[:300]; return run }, "300 bytes"},
		{"empty", func(run []delivery) []delivery { return append(run, delivery{}) }, "0 events"},
		{"too many at once", func(run []delivery) []delivery { run[0].body = bytes.Repeat(run[0].body, 2); return run }, "2 events"},
		{"another secret", func(run []delivery) []delivery { run[0].secret = plainSecret; return run }, "signature"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r, l := &receiver{secret: generatedSecret}, newLedger(plan, 0, 1, false)
			r.ledger.Store(l)
			for _, d := range test.change(slices.Clone(correct)) {
				request := httptest.NewRequest(http.MethodPost, subscriberPath+strconv.Itoa(d.subscriber), bytes.NewReader(d.body))
				request.Header.Set("Webhook-Signature", signature(d.secret, request.Header, d.body))
				r.ServeHTTP(httptest.NewRecorder(), request)
			}
			err := l.read().verdict()
			if (err == nil) != (test.complaint == "") || err != nil && !strings.Contains(err.Error(), test.complaint) {
				t.Fatalf("the verdict is %v, want %q", err, test.complaint)
			}
		})
	}
}
