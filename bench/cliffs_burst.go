package main

import (
	"fmt"
	"time"
)

// defaultSlots is the default of --max-requests, and so the most requests a second to endpoints that take one.
const defaultSlots = 8192

// burst brings events far faster than requests can be made: for lack of CPU, and then of request slots.
func (r *round) burst() []row {
	t := r.light()
	t.unverified, t.timed, t.noActivity, t.tenants, t.waits = true, false, true, r.subscriptions, 2*time.Minute
	how := "a burst to " + grouped(t.tenants) + " subscriptions, "
	prompt := r.explore(how+"which answer at once", t, keepAllBusy)
	t.endpointDelay = time.Second
	slow := r.explore(fmt.Sprint(how, "which take ", t.endpointDelay), t, keepAllBusy)
	return []row{
		prompt.row("events per CPU-second", prompt.get("rate"), goal{}),
		slow.row("÷ those that answer at once, per CPU-second", slow.get("rate")/prompt.get("rate"), goal{}),
		slow.more("events a second", slow.get("speed"), atLeast(defaultSlots/2)),
	}
}
