package console

import (
	"slices"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

func TestAPlotHasABarForEachBusyMinute(t *testing.T) {
	a := manage.Activity{Minutes: make([]manage.Minute, 60), Hour: manage.Summary{Counts: manage.Counts{Events: 1501, Requests: 400, Failures: 1}}}
	for i := range a.Minutes {
		a.Minutes[i].Start = time.Date(2026, 1, 1, 10, i, 0, 0, time.UTC)
	}
	a.Minutes[1].Events, a.Minutes[59].Events, a.Minutes[59].DelayMS = 1500, 1, 150_000

	p := plotsOf(a)

	events, failures, delay := p.Plots[0], p.Plots[2], p.Plots[3]
	want := []bar{{10, 25, 75, "10:01 UTC: 1,500", false}, {590, 98, lowestBar, "10:59 UTC: 1", true}}
	if !slices.Equal(events.Bars, want) || events.Top != "2,000 a minute" || events.Figure != "1,501" {
		t.Errorf("events are %+v", events)
	}
	if failures.Caption != "of 400 sent" || delay.Top != "5 min" || delay.Bars[0].Height != 50 {
		t.Errorf("failures are %+v, and the delay is %+v", failures, delay)
	}
	if len(p.Busy) != 2 || p.Busy[0].Events != 1 {
		t.Errorf("the table has %+v", p.Busy)
	}
}

func TestFiguresInWords(t *testing.T) {
	now := time.Now()
	for _, c := range [][2]string{
		{number(-123456), "-123,456"}, {number(1234567), "1,234,567"}, {milliseconds(1540), "1.5 s"}, {span(50 * time.Hour), "2 days"},
		{ago(now.Add(-3*time.Minute), now), "3 min ago"}, {ago(now.Add(time.Minute), now), "in 1 min"}, {ago(now, now), "just now"},
		{shorten(3, "äöüß"), "äö…"}, {partitionRanges([]int32{5, 0, 2, 1, 7, 8}), "0–2, 5, 7–8"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
