package main

import "strconv"

// tally counts deliveries: pairs of an event and a subscription.
type tally struct {
	owed int
	lost int
	// outOfOrder counts first deliveries that came after a later event of their partition.
	outOfOrder int
	// misdelivered counts events that the subscription does not select, or that nobody produced.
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
func count(acknowledged []string, produced int, selects func(event int) bool) (t tally) {
	seen := make([]bool, produced)
	var highest [partitions]int
	for _, id := range acknowledged {
		event, err := strconv.Atoi(id)
		switch {
		case err != nil || event < 0 || event >= produced || !selects(event):
			t.misdelivered++
		case seen[event]:
			t.repeated++
		case event < highest[event%partitions]:
			seen[event] = true
			t.outOfOrder++
		default:
			seen[event] = true
			highest[event%partitions] = event
		}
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
