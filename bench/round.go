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
	build    build
	outcomes map[trial]outcome
	// inOrder holds the same outcomes, in the order of their trials.
	inOrder []outcome
}

func (b *bench) newRound(ctx context.Context, of build) *round {
	return &round{bench: b, ctx: ctx, build: of, outcomes: map[trial]outcome{}}
}

// runRounds repeats whole rounds, not single trials, so that a change in the machine's speed affects all contenders alike.
func (b *bench) runRounds(ctx context.Context) [][]row {
	rounds := make([][]row, b.repeat)
	for i := range rounds {
		r := b.newRound(ctx, b.own)
		for _, s := range b.scenarios {
			for _, row := range s.rows(r) {
				row.scenario = s.name
				rounds[i] = append(rounds[i], row)
			}
		}
	}
	return rounds
}

// outcome is a trial's result under its name.
type outcome struct {
	result
	// how describes the trial, and label puts the contender before that.
	how, label string
}

// run measures a trial, unless another scenario of this round already has.
func (r *round) run(how string, t trial) outcome {
	if o, ok := r.outcomes[t]; ok {
		return o
	}
	name := string(t.contender)
	if t.contender == eepStream {
		name = r.build.name
	}
	o := outcome{how: how, label: name + ", " + how}
	if r.ctx.Err() != nil || r.only != "" && r.only != t.contender {
		return o
	}
	measured, err := r.measure(r.ctx, r.build.binary, o.label, t)
	if err != nil {
		r.fail(o.label, err)
	} else {
		o.result, o.counted = measured, true
		r.report("%s: %s", o.label, o.result)
	}
	if o.logDropped > 0 {
		r.notes = append(r.notes, fmt.Sprintf("%s: the delivery log dropped %s of %s records.", o.label, number(o.logDropped), grouped(o.requests)))
	}
	r.outcomes[t], r.inOrder = o, append(r.inOrder, o)
	return o
}

func (r *round) fail(label string, err error) {
	r.failures++
	r.report("%s DOES NOT COUNT: %v", label, err)
}

// report prints progress on standard error, which leaves standard output to the table.
func (b *bench) report(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%4.0fs %s\n", time.Since(b.started).Seconds(), fmt.Sprintf(format, args...))
}
