package main

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// matching runs the filter package's own benchmarks, which use their own events of 600 bytes.
func (r *round) matching() []row {
	var rows []row
	figures := r.goBenchmarks(`^BenchmarkQuamina$`)
	for _, filters := range []struct{ name, words string }{{"tenant", "on type and tenant"}, {"shared+tenant", "that also share a condition"}} {
		for _, count := range []int{1000, 100_000} {
			name := fmt.Sprintf("BenchmarkQuamina/%s/%d", filters.name, count)
			row := figure("speed ÷ Quamina's", r.goFigure(figures, name, "x-quamina"), atLeast(2))
			row.run = fmt.Sprintf("decode and match, %s filters %s", grouped(count), filters.words)
			row.perCPUSecond = 1e9 / r.goFigure(figures, name, "ns/event")
			rows = append(rows, row)
		}
	}
	figures = r.goBenchmarks(`^BenchmarkFlat$/^(prefix|bounds|source|suffix|star)$`)
	for _, kind := range []string{"prefix", "bounds", "source", "suffix", "star"} {
		row := figure("speed ÷ with 1,000 filters", 1/r.goFigure(figures, "BenchmarkFlat/"+kind, "100k/1k"), atLeast(0.8))
		row.run = "decode and match, 100,000 filters on " + strings.Replace(kind, "star", "eq behind a *", 1)
		row.perCPUSecond = 1e9 * row.value / r.goFigure(figures, "BenchmarkFlat/"+kind, "ns/event@1k")
		rows = append(rows, row)
	}
	return append(rows, r.matchingAgainstEarlier()...)
}

// earlierMatcher is the last commit whose filters have only EEP's operators.
const earlierMatcher = "655535b"

// matchingAgainstEarlier shows what the additions to the language cost filters that use none. The two commits cannot
// share a process, so they take turns, and each is measured against the Quamina in its own.
func (r *round) matchingAgainstEarlier() []row {
	const benchmark, turns = "BenchmarkQuamina/tenant/1000", 5
	earlier, err := os.MkdirTemp("", "eep-bench-matching")
	if err != nil {
		r.fail(benchmark, err)
		return nil
	}
	defer os.RemoveAll(earlier)
	checkOut := exec.CommandContext(r.ctx, "sh", "-c", `git -C "$(git rev-parse --show-toplevel)" archive -o "$1/tree.tar" "$2" && tar -xf "$1/tree.tar" -C "$1"`,
		"sh", earlier, earlierMatcher)
	if output, err := checkOut.CombinedOutput(); err != nil {
		r.report("matching was not compared with commit %s, which needs the git history: %v: %s", earlierMatcher, err, output)
		return nil
	}
	ratios := make([]float64, turns)
	for i := range ratios {
		speed := func(dir string) float64 {
			return r.goFigure(r.goBenchmarksIn(dir, `^BenchmarkQuamina$/^tenant$/^1000$`), benchmark, "x-quamina")
		}
		ratios[i] = speed("") / speed(earlier)
	}
	slices.Sort(ratios)
	result := figure("speed ÷ before the additions to filters", ratios[turns/2], atLeast(0.95))
	result.run = "decode and match, 1,000 filters with EEP's operators"
	return []row{result}
}

type benchmarkUnit struct{ benchmark, unit string }

var coresSuffix = regexp.MustCompile(`-\d+$`)

func (r *round) goBenchmarks(pattern string) map[benchmarkUnit]float64 {
	return r.goBenchmarksIn("", pattern)
}

// goBenchmarksIn takes the directory of another checkout, or "" for this one.
func (r *round) goBenchmarksIn(dir, pattern string) map[benchmarkUnit]float64 {
	r.report("go test -bench '%s' ./filter", pattern)
	command := exec.CommandContext(r.ctx, "go", "test", "-run", "^$", "-bench", pattern, "github.com/eep-stream/eep-stream/filter")
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		r.fail(pattern, fmt.Errorf("%w\n%s", err, output))
		return nil
	}
	figures := map[benchmarkUnit]float64{}
	for line := range strings.Lines(string(output)) {
		// A result is a name and a count, then pairs of a value and its unit.
		fields := strings.Fields(line)
		for i := 2; i+1 < len(fields); i += 2 {
			if value, err := strconv.ParseFloat(fields[i], 64); err == nil {
				figures[benchmarkUnit{coresSuffix.ReplaceAllString(fields[0], ""), fields[i+1]}] = value
			}
		}
	}
	return figures
}

func (r *round) goFigure(figures map[benchmarkUnit]float64, benchmark, unit string) float64 {
	value, ok := figures[benchmarkUnit{benchmark, unit}]
	if ok {
		return value
	}
	if figures != nil {
		r.fail(benchmark, fmt.Errorf("it reported no %s", unit))
	}
	return math.NaN()
}
