package main

import (
	"fmt"
	"math"
	"os/exec"
	"regexp"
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
	return rows
}

type benchmarkUnit struct{ benchmark, unit string }

var coresSuffix = regexp.MustCompile(`-\d+$`)

func (r *round) goBenchmarks(pattern string) map[benchmarkUnit]float64 {
	r.report("go test -bench '%s' ./filter", pattern)
	output, err := exec.CommandContext(r.ctx, "go", "test", "-run", "^$", "-bench", pattern, "github.com/eep-stream/eep-stream/filter").CombinedOutput()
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
