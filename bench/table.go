package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

// row is one line of the table: a run, a figure with its goal, or both.
// A rate or peak of 0 is left blank; NaN comes from a trial that did not count.
type row struct {
	scenario, run                    string
	perSecond, perCPUSecond, peakMiB float64

	what  string
	value float64
	goal  goal
	// unfinished says that the trial was killed or ran out of time, so that no figure of it meets a goal.
	unfinished bool
}

// goal is a bound on a figure. The zero value is none.
type goal struct {
	relation string
	bound    float64
}

func atLeast(bound float64) goal { return goal{"≥", bound} }
func atMost(bound float64) goal  { return goal{"≤", bound} }

func (g goal) met(value float64) bool {
	return g.relation == "≥" && value >= g.bound || g.relation == "≤" && value <= g.bound
}

func (o outcome) row() row {
	r := row{run: o.label, peakMiB: o.peakMiB()}
	if o.deliveries > 0 || !o.counted {
		r.perSecond, r.perCPUSecond = o.perSecond(), o.perCPUSecond()
	}
	return r
}

func figure(what string, value float64, g goal) row { return row{}.with(what, value, g) }

func (r row) with(what string, value float64, g goal) row {
	r.what, r.value, r.goal = what, value, g
	return r
}

// printTable prints Markdown. Each cell is the median over the rounds, which all have the same rows.
func printTable(w io.Writer, rounds [][]row) {
	fmt.Fprintln(w, "| scenario | run | events/s | events/CPU-s | peak MiB | figure | result | goal | met |")
	fmt.Fprintln(w, "|---|---|--:|--:|--:|---|--:|---|---|")
	for i, first := range rounds[0] {
		across := func(cell func(row) float64) []float64 {
			values := make([]float64, len(rounds))
			for n, rows := range rounds {
				values[n] = cell(rows[i])
			}
			slices.Sort(values)
			return values
		}
		scenario := first.scenario
		if i > 0 && scenario == rounds[0][i-1].scenario {
			scenario = ""
		}
		cells := []string{scenario, first.run,
			blankOrNumber(median(across(func(r row) float64 { return r.perSecond }))),
			blankOrNumber(median(across(func(r row) float64 { return r.perCPUSecond }))),
			blankOrNumber(median(across(func(r row) float64 { return r.peakMiB }))),
		}
		first.unfinished = slices.ContainsFunc(rounds, func(rows []row) bool { return rows[i].unfinished })
		cells = append(cells, first.judge(across(func(r row) float64 { return r.value }))...)
		fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
	}
}

// judge returns the last four cells, given the figure's sorted values.
func (r row) judge(values []float64) []string {
	if r.what == "" {
		return make([]string, 4)
	}
	value, result := median(values), medianWithRange(values)
	if r.goal == (goal{}) {
		return []string{r.what, result, "", ""}
	}
	met := "**no**"
	if r.unfinished {
		met = "**no**, did not finish"
	} else if math.IsNaN(value) {
		met = "not measured"
	} else if r.goal.met(value) {
		met = "yes"
	}
	return []string{r.what, result, fmt.Sprintf("%s %g", r.goal.relation, r.goal.bound), met}
}

// median returns NaN if any value is NaN, which sorts first: good rounds must not hide one that lost events.
func median(sorted []float64) float64 {
	if math.IsNaN(sorted[0]) {
		return sorted[0]
	}
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func medianWithRange(sorted []float64) string {
	value := median(sorted)
	if len(sorted) == 1 || math.IsNaN(value) {
		return number(value)
	}
	return fmt.Sprintf("%s (%s to %s)", number(value), number(sorted[0]), number(sorted[len(sorted)-1]))
}

func blankOrNumber(value float64) string {
	if value == 0 {
		return ""
	}
	return number(value)
}

// number shows about three digits, since runs differ by more than that.
func number(value float64) string {
	switch size := math.Abs(value); {
	case math.IsNaN(value) || math.IsInf(value, 0):
		return "–"
	case size < 10:
		return strconv.FormatFloat(value, 'f', 2, 64)
	case size < 100:
		return strconv.FormatFloat(value, 'f', 1, 64)
	default:
		unit := math.Pow(10, math.Floor(math.Log10(size))-2)
		return grouped(int(math.Round(value/unit) * unit))
	}
}

// grouped writes a comma between thousands.
func grouped(n int) string {
	if n > -1000 && n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), max(n, -n)%1000)
}
