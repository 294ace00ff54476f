package store

import (
	"fmt"
	"slices"

	"github.com/eep-stream/eep-stream/internal/state/checkpoint"
)

const ownStart = "every subscription goes on from its own start, which repeats events"

// adoption is what makes the stored positions a deployment's. It touches no events topic that is unchanged.
type adoption struct {
	identity checkpoint.Identity
	// renewed lists the added topics that the subscriptions below statusEnd read from the start, and
	// the others from their own start.
	renewed   []string
	statusEnd int64
	// dropped lists the added topics that are no longer served as such.
	dropped       []string
	clearStatuses bool
	// changes says it in words.
	changes []string
}

func (a *adoption) say(format string, args ...any) {
	a.changes = append(a.changes, fmt.Sprintf(format, args...))
}

func (a *adoption) sayNew(topic string) {
	a.say("events topic %s is new: every subscription reads it from its start", topic)
}

func planAdoption(stored recorded, found Deployment, statusEnd int64) *adoption {
	if stored.identity == nil {
		a := &adoption{identity: found.identity()}
		for _, t := range found.Events[1:] {
			a.renewed = append(a.renewed, t.Name)
		}
		a.say("topic %s is new: %s", found.Checkpoints.Name, ownStart)
		return a
	}

	a := &adoption{identity: *stored.identity, statusEnd: statusEnd}
	a.identity.Serial++
	if was := stored.identity.Group; was != found.Group {
		a.identity.Group = found.Group
		a.say("group %q takes over from %q", found.Group, was)
	}
	newEpochs := a.planStateTopics(found)
	kept, anyLeftOut := a.planServedTopics(stored, found, newEpochs)
	// A topic that comes while another goes takes its place, so it may hold what was owed from that.
	// Otherwise the processors add it when they start.
	for _, t := range found.Events {
		if stored.serves(t.Name) || (kept > 0 && !anyLeftOut) {
			continue
		}
		a.sayNew(t.Name)
		if kept++; kept > 1 {
			a.renewed = append(a.renewed, t.Name)
			continue
		}
		a.identity.EventsTopic, a.identity.EventsID, a.identity.EventsDropped = t.Name, t.id(), false
		a.renewFirst(stored)
	}
	for _, t := range stored.added {
		_, listed := found.EventsTopic(t.Name)
		served := slices.ContainsFunc(stored.served, func(s checkpoint.ServedTopic) bool { return s.Added == t })
		if !t.Dropped && (!listed || !served) {
			a.dropped = append(a.dropped, t.Name)
		}
	}
	return a
}

// planStateTopics reports whether the epochs in all checkpoints have lost their meaning.
func (a *adoption) planStateTopics(found Deployment) (newEpochs bool) {
	if a.identity.SubscriptionsID.Differs(found.Subscriptions.id()) {
		a.clearStatuses, newEpochs = true, true
		a.say("topic %s is new: the old statuses are removed, and each record in it is a new subscription", found.Subscriptions.Name)
	}
	if a.identity.StatusID.Differs(found.Status.id()) {
		newEpochs = true
		a.say("topic %s is new: %s", found.Status.Name, ownStart)
	}
	a.identity.SubscriptionsID = newestID(a.identity.SubscriptionsID, found.Subscriptions)
	a.identity.StatusID = newestID(a.identity.StatusID, found.Status)
	if newEpochs {
		a.statusEnd = 0
	}
	return newEpochs
}

func (a *adoption) planServedTopics(stored recorded, found Deployment, newEpochs bool) (kept int, anyLeftOut bool) {
	for _, served := range stored.served {
		t, listed := found.EventsTopic(served.Name)
		remade := listed && served.ID.Differs(t.id())
		outdated := listed && !newEpochs && found.outdates(served.Added)
		switch {
		case !listed:
			a.say("events topic %s is no longer served: what subscriptions were owed from it is given up", served.Name)
		case remade || outdated:
			a.sayNew(t.Name)
		}
		if anyLeftOut = anyLeftOut || !listed; listed {
			kept++
		}
		if served.Added == nil {
			a.identity.EventsID, a.identity.EventsDropped = newestID(served.ID, t), !listed
			if !listed || remade || newEpochs {
				a.renewFirst(stored)
			}
		} else if listed && (remade || outdated || newEpochs) {
			a.renewed = append(a.renewed, t.Name)
		}
	}
	return kept, anyLeftOut
}

// renewFirst makes the checkpoints of the identity's topic meaningless.
func (a *adoption) renewFirst(stored recorded) {
	a.identity.Generation, a.identity.AdoptedAt = stored.identity.Generation+1, a.statusEnd
}

// newestID does not forget an id because a broker gives none.
func newestID(stored checkpoint.TopicID, found Topic) checkpoint.TopicID {
	if found.id().Known() {
		return found.id()
	}
	return stored
}
