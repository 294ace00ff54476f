package lane

import "github.com/eep-stream/eep-stream/internal/state/table"

// State says whether a lane is moving, and if not, why.
//
//	state       takes events  sends     holds the commit  until
//	Sending     yes           yes       yes
//	Collecting  yes           no        yes               the registrar accepts the newest record
//	Blocked     no            retries   yes               the failed batch is acknowledged or dead-lettered
//	Stopped     no            no        yes               the registrar writes a status, or the partition is handed over
//	Dormant     no            no        no                a new record resumes, fixes or renews the subscription
//
// In any state a lane may be detached: no reader serves it, and it knows the offset to go on from.
type State uint8

// The states of a lane.
const (
	Sending State = iota
	Collecting
	Blocked
	Stopped
	Dormant
)

// State follows from the subscription's mode and the lane's own failures.
func (l *Lane) State() State {
	switch {
	case l.route.Mode == table.Dormant:
		return Dormant
	case l.route.Mode == table.Stopped || l.NeedsPause() || l.withheld:
		return Stopped
	case len(l.batches) > 0 && len(l.batches) >= l.route.Window && l.batches[0].attempts > 0:
		return Blocked
	case l.route.Mode == table.Collecting:
		return Collecting
	}
	return Sending
}

// NeedsPause reports whether the lane has had a 410 or too many failed schedules, for which the registrar pauses the subscription.
func (l *Lane) NeedsPause() bool {
	return l.trouble != nil && (l.trouble.Gone || l.trouble.Failures >= l.policy.PauseAfter)
}

func (l *Lane) takesEvents() bool {
	state := l.State()
	return (state == Sending || state == Collecting) && !l.Rests()
}

// sends reports whether the lane may start a request. After an update, the old batches' requests must end first.
func (l *Lane) sends() bool {
	state := l.State()
	return (state == Sending || state == Blocked && l.route.Mode == table.Sending) && (len(l.batches) == 0 || !l.batches[0].stale)
}
