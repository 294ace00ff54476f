package main

import (
	"context"
	"fmt"
	"os"
	"time"
)

// round is one pass over the scenarios. Every ratio compares trials of the same round.
type round struct {
	*bench
	ctx      context.Context
	outcomes map[trial]outcome
}

// outcome is a trial's result under its name.
type outcome struct {
	result
	label string
}

// run measures a trial, unless another scenario of this round already has.
func (r *round) run(how string, t trial) outcome {
	if o, ok := r.outcomes[t]; ok {
		return o
	}
	o := outcome{label: fmt.Sprintf("%s, %s", t.contender, how)}
	if r.ctx.Err() != nil || r.only != "" && r.only != t.contender {
		return o
	}
	measured, err := r.measure(r.ctx, o.label, t)
	if err != nil {
		r.fail(o.label, err)
	} else {
		o.result, o.counted = measured, true
		r.report("%s: %s", o.label, o.result)
	}
	if o.logDropped > 0 {
		r.notes = append(r.notes, fmt.Sprintf("%s: the delivery log dropped %s of %s records.", o.label, number(o.logDropped), grouped(o.requests)))
	}
	r.outcomes[t] = o
	return o
}

func (r *round) fail(label string, err error) {
	r.failures++
	r.report("%s DOES NOT COUNT: %v", label, err)
}

// report tells of progress on standard error, which leaves standard output to the table.
func (b *bench) report(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0fs %s\n", time.Since(b.started).Seconds(), fmt.Sprintf(format, args...))
}
