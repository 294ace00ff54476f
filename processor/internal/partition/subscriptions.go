package partition

import (
	"cmp"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/processor/internal/lane"
)

// follow brings the lanes in step with the table. It runs in the same view as every match,
// so a subscription cannot leave the index before its position is taken.
func (m *Machine) follow(v table.View) {
	for change := range v.Changes(m.feed) {
		before, after := change.Before, change.After
		if before != nil && after != nil && before.Epoch == after.Epoch {
			m.update(before, after)
			continue
		}
		if before != nil {
			delete(m.windDown.slow, before.Epoch)
			if after == nil {
				m.cfg.Pacer.Deleted(before)
			}
			l := m.lanes[before.Epoch]
			if l != nil && m.confirms(before, after) {
				delete(m.lanes, before.Epoch)
				m.lanes[after.Epoch] = l
				m.update(before, after)
				continue
			}
			if l != nil {
				m.discard(l)
			} else if !before.Mode.Indexed() {
				m.parked.take(before.Epoch)
			}
		}
		if after != nil {
			m.admit(after, checkpoint.Entry{Offset: checkpoint.Unstarted})
		}
	}
	m.changed = m.changed || m.base.StatusEnd != v.StatusEnd()
	m.base.StatusEnd, m.indexed = v.StatusEnd(), v.Indexed()
}

// confirms reports whether after has the start that the provisional route assumed.
func (m *Machine) confirms(before, after *table.Route) bool {
	return before.Provisional() && after != nil && after.Start.Kind == statusrecord.StartNow &&
		after.Start.Revision == before.Start.Revision && m.existedAt(after.Start)
}

func (m *Machine) update(before, after *table.Route) {
	l := m.lanes[after.Epoch]
	if l == nil {
		if before.Mode == after.Mode {
			return
		}
		e := checkpoint.Entry{Offset: m.head.Next}
		if !before.Mode.Indexed() {
			e = m.parked.take(after.Epoch)
		}
		if !after.Mode.Indexed() {
			m.park(after.Epoch, after.Mode, e)
			return
		}
		l = m.newLane(before, e)
	}
	l.Update(after)
	l.ForgetShownGaps(m.cfg.Topic, m.base.Partition)
	for b := range l.Open {
		switch {
		case after.Mode == table.Sending && after.Endpoint.URL != b.Route().Endpoint.URL:
			// The old address may hang, and the new one should not wait for it.
			m.effects.Cut(b.Token)
		case b.Stale():
			m.effects.Withdraw(b.Token)
		}
	}
	m.touch(l)
}

// admit takes in a subscription that is new to this machine.
func (m *Machine) admit(route *table.Route, e checkpoint.Entry) {
	start := route.Start
	if e.Offset == checkpoint.Unstarted && start.Kind == statusrecord.StartNow && m.existedAt(start) {
		if offset, known := m.effects.Sampled(start.Revision); known {
			e.Offset = offset
		}
	}
	if route.Mode == table.Sending && m.implied(e) {
		return
	}
	if !route.Mode.Indexed() && e.Offset != checkpoint.Unstarted && len(e.Gaps) == 0 {
		m.park(route.Epoch, route.Mode, e)
		return
	}
	l := m.newLane(route, e)
	l.ForgetShownGaps(m.cfg.Topic, m.base.Partition)
	if e.Offset == checkpoint.Unstarted {
		lookup := m.lookupFor(start)
		if m.unstarted[lookup] == nil {
			m.effects.LookUp(lookup)
		}
		m.unstarted[lookup] = append(m.unstarted[lookup], l)
	}
}

// implied reports whether the entry says only that the subscription is at the head.
func (m *Machine) implied(e checkpoint.Entry) bool {
	return e.Offset == m.head.Next && e.Batch == nil && e.Trouble == nil && len(e.Gaps) == 0
}

// newLane attaches the lane to the head at once if it may, as events can follow before settle does.
func (m *Machine) newLane(route *table.Route, e checkpoint.Entry) *trackedLane {
	l := &trackedLane{Lane: lane.New(route, &m.cfg.Policy, e)}
	m.lanes[route.Epoch] = l
	m.mostLanes = max(m.mostLanes, len(m.lanes))
	if route.Mode.Indexed() && l.Scan() >= m.head.Next {
		l.Attach(&m.head.Cursor)
		m.list(l, &m.head)
	}
	m.touch(l)
	return l
}

// Started answers a LookUp. An offset that is the log's end must have been listed after the
// LookUp was made, and before the search by time.
func (m *Machine) Started(lookup Lookup, offset int64, now time.Time) {
	for _, l := range m.unstarted[lookup] {
		l.Start(offset)
		m.touch(l)
	}
	delete(m.unstarted, lookup)
	m.settle(lane.At(now))
}

// sortedRoutes makes a run repeatable, which a map's order would not be.
func sortedRoutes(v table.View, except func(*table.Route) bool) []*table.Route {
	var routes []*table.Route
	for route := range v.Routes() {
		if !except(route) {
			routes = append(routes, route)
		}
	}
	slices.SortFunc(routes, func(a, b *table.Route) int { return cmp.Compare(a.Epoch, b.Epoch) })
	return routes
}
