package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// comparison is one trial, measured with every binary in every round.
type comparison struct {
	scenario, how string
	// rounds holds, for each round, a result for each binary.
	rounds [][]result
}

// compare runs the scenarios with each binary. If interrupted, it returns the complete rounds.
func (b *bench) compare(ctx context.Context) []comparison {
	var comparisons []comparison
	for _, s := range b.scenarios {
		comparisons = append(comparisons, b.compareOn(ctx, s)...)
	}
	return comparisons
}

// compareOn returns a comparison for each trial of the scenario.
func (b *bench) compareOn(ctx context.Context, s scenario) []comparison {
	var comparisons []comparison
	for number := range b.repeat {
		outcomes := make([][]outcome, len(b.compared))
		for turn := range b.compared {
			// Each round starts with the next binary, so that none always runs first.
			i := (number + turn) % len(b.compared)
			r := b.newRound(ctx, b.compared[i])
			s.rows(r)
			outcomes[i] = r.inOrder
		}
		if ctx.Err() != nil {
			break
		}
		for t, first := range outcomes[0] {
			if number == 0 {
				comparisons = append(comparisons, comparison{scenario: s.name, how: first.how})
			}
			var results []result
			for _, ofBinary := range outcomes {
				results = append(results, ofBinary[t].result)
			}
			comparisons[t].rounds = append(comparisons[t].rounds, results)
		}
	}
	return comparisons
}

// printComparisons prints Markdown, with a row for each trial and binary.
func printComparisons(w io.Writer, builds []build, comparisons []comparison) {
	fmt.Fprintf(w, "| scenario | run | binary | events/s | events/CPU-s | peak MiB | ÷ %[1]s, per CPU-second | %% of its CPU that %[1]s saves |\n", builds[0].name)
	fmt.Fprintln(w, "|---|---|---|--:|--:|--:|--:|--:|")
	for _, c := range comparisons {
		for i, build := range builds {
			cells := []string{"", "", build.name}
			if i == 0 {
				cells[0], cells[1] = c.scenario, c.how
			}
			fmt.Fprintf(w, "| %s |\n", strings.Join(append(cells, c.figures(i)...), " | "))
		}
	}
}

// figures returns the last five cells for one binary. Ratios are taken within each round, and then their median.
func (c comparison) figures(binary int) []string {
	across := func(value func(this, first result) float64) []float64 {
		var values []float64
		for _, results := range c.rounds {
			values = append(values, value(results[binary], results[0]))
		}
		slices.Sort(values)
		return values
	}
	cells := []string{
		number(median(across(func(this, _ result) float64 { return this.perSecond() }))),
		medianWithRange(across(func(this, _ result) float64 { return this.perCPUSecond() })),
		number(median(across(func(this, _ result) float64 { return this.peakMiB() }))),
	}
	if binary == 0 {
		return append(cells, "", "")
	}
	ratio := func(this, first result) float64 { return this.perCPUSecond() / first.perCPUSecond() }
	saving := func(this, first result) float64 { return 100 * (1 - ratio(this, first)) }
	return append(cells, medianWithRange(across(ratio)), medianWithRange(across(saving)))
}
