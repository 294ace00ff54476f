package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

// A plot's units. The SVG is stretched to its box, so its words are HTML beside it.
const (
	plotHeight = 100
	barStep    = 10
	// lowestBar keeps one failure visible beside a thousand.
	lowestBar = 2
)

// plots is the data of the part "plots".
type plots struct {
	Off   string
	Plots []plot
	// Busy has the minutes in which anything happened, newest first, for those who cannot see or point at a bar.
	Busy []manage.Minute
}

// plot is one measure of the last hour, with a bar for each minute in which it was not zero.
type plot struct {
	Name, Figure, Caption, Tone string
	// Top is the value at the upper edge, and Description stands in for the picture.
	Top, Description string
	Width            int
	Bars             []bar
}

type bar struct {
	X, Y, Height int
	Title        string
	// Open is set for the minute that is still being counted.
	Open bool
}

func plotsOf(a manage.Activity) plots {
	if a.Off != "" {
		return plots{Off: a.Off}
	}
	events := plotOf(a.Minutes, counted, func(m manage.Minute) int64 { return m.Events })
	events.Name, events.Figure, events.Caption = "Events", number(a.Hour.Events), "delivered"
	requests := plotOf(a.Minutes, counted, func(m manage.Minute) int64 { return m.Requests })
	requests.Name, requests.Figure, requests.Caption = "Requests", number(a.Hour.Requests), "sent"
	failures := plotOf(a.Minutes, counted, func(m manage.Minute) int64 { return m.Failures })
	failures.Name, failures.Figure, failures.Tone = "Failures", number(a.Hour.Failures), "bad"
	if a.Hour.Requests > 0 {
		requests.Caption = "averaging " + milliseconds(int64(a.Hour.ReplyMS+0.5))
	}
	failures.Caption = "of " + number(a.Hour.Requests) + " sent"
	delay := plotOf(a.Minutes, timed, func(m manage.Minute) int64 { return m.DelayMS })
	delay.Name, delay.Figure, delay.Caption, delay.Tone = "Delay", "None", "right now", "warn"
	if a.Hour.DelayMS > 0 {
		delay.Figure, delay.Caption = milliseconds(a.Hour.DelayMS), "oldest event owed"
	}
	p := plots{Plots: []plot{events, requests, failures, delay}}
	for _, m := range slices.Backward(a.Minutes) {
		if m.Events > 0 || m.Requests > 0 || m.DelayMS > 0 {
			p.Busy = append(p.Busy, m)
		}
	}
	return p
}

// scale says how a measure is written, and where a plot of it may end.
type scale struct {
	write func(int64) string
	top   func(peak int64) int64
	unit  string
}

var (
	counted = scale{number[int64], roundUp, " a minute"}
	timed   = scale{milliseconds, roundUpMilliseconds, ""}
)

func plotOf(minutes []manage.Minute, s scale, measure func(manage.Minute) int64) plot {
	p := plot{Width: len(minutes) * barStep, Description: "none in the last hour"}
	var peak int64
	for _, m := range minutes {
		if measure(m) > peak {
			peak = measure(m)
			p.Description = fmt.Sprintf("highest at %s UTC, with %s", clock(m.Start), s.write(peak))
		}
	}
	if peak == 0 {
		return p
	}
	top := s.top(peak)
	p.Top = s.write(top) + s.unit
	for i, m := range minutes {
		if value := measure(m); value > 0 {
			height := max(lowestBar, int(float64(value)/float64(top)*plotHeight))
			p.Bars = append(p.Bars, bar{
				X: i * barStep, Y: plotHeight - height, Height: height, Open: i == len(minutes)-1,
				Title: clock(m.Start) + " UTC: " + s.write(value),
			})
		}
	}
	return p
}

// roundUp returns the least of 1, 2, 5, 10, 20 and so on that is at least n.
func roundUp(n int64) int64 {
	for power := int64(1); power <= 1e18; power *= 10 {
		for _, step := range []int64{1, 2, 5} {
			if step*power >= n {
				return step * power
			}
		}
	}
	return n
}

// roundUpMilliseconds rounds in the unit that the result is written in.
func roundUpMilliseconds(ms int64) int64 {
	for _, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute} {
		if size := unit.Milliseconds(); ms > size {
			return roundUp((ms+size-1)/size) * size
		}
	}
	return roundUp(ms)
}

func milliseconds(ms int64) string { return span(time.Duration(ms) * time.Millisecond) }

func clock(t time.Time) string { return t.UTC().Format("15:04") }
