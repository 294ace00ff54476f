package main

// tally counts deliveries: pairs of an event and a subscription.
type tally struct {
	owed int
	lost int
	// outOfOrder counts first deliveries that came after a later event of their partition.
	outOfOrder int
	// misdelivered counts events that the subscription does not select, that nobody produced, or that were
	// in the second topic before it was added.
	misdelivered int
	repeated     int
}

func (t *tally) add(other tally) {
	t.owed += other.owed
	t.lost += other.lost
	t.outOfOrder += other.outOfOrder
	t.misdelivered += other.misdelivered
	t.repeated += other.repeated
}

// count judges the ids that one subscriber acknowledged, in order of arrival.
func count(acknowledged []string, streams []*stream, selects func(event int) bool) tally {
	t := tally{misdelivered: len(acknowledged)}
	for _, st := range streams {
		var events []int
		for _, id := range acknowledged {
			if event, ok := st.number(id); ok && selects(event) {
				events = append(events, event)
			}
		}
		t.misdelivered -= len(events)
		t.add(st.count(events, selects))
	}
	return t
}

func (st *stream) count(events []int, selects func(event int) bool) (t tally) {
	seen, highest := make([]bool, st.produced.Load()), make([]int, st.partitions)
	for _, event := range events {
		switch {
		case seen[event]:
			t.repeated++
		case event < highest[event%st.partitions]:
			t.outOfOrder++
		default:
			highest[event%st.partitions] = event
		}
		seen[event] = true
	}
	for event, arrived := range seen {
		if selects(event) {
			t.owed++
			if !arrived {
				t.lost++
			}
		}
	}
	return t
}
