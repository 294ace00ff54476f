package main

import (
	"slices"
	"testing"
	"time"
)

func TestComparisonTakesRatiosWithinEachRound(t *testing.T) {
	took := func(cpuSeconds int) result {
		return result{counted: true, deliveries: 1200, wall: time.Second, cpu: time.Duration(cpuSeconds) * time.Second, peakBytes: 1 << 20}
	}
	// The ratio of the two medians would be 0.75.
	c := comparison{rounds: [][]result{{took(1), took(2)}, {took(3), took(12)}, {took(4), took(4)}}}
	want := []string{"1,200", "300 (100 to 600)", "1.00", "0.50 (0.25 to 1.00)", "50.0 (0.00 to 75.0)"}
	if got := c.figures(1); !slices.Equal(got, want) {
		t.Errorf("the figures are %q, want %q", got, want)
	}

	c.rounds[1][0] = result{}
	want[3], want[4] = "–", "–"
	if got := c.figures(1); !slices.Equal(got, want) {
		t.Errorf("after a trial that did not count the figures are %q, want %q", got, want)
	}
}
