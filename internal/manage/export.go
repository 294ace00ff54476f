package manage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

// ExportQuery says what to export. Without IDs and an Owner it is every subscription.
type ExportQuery struct {
	IDs   []string
	Owner string
	// Secrets has them printed, and Positions has start_from say where each subscription stands.
	Secrets, Positions bool
}

// Exported is the subscriptions as files for apply, in the order of their ids.
type Exported struct {
	Subscriptions []ExportedSubscription
	// LeftOut has those that no file can express.
	LeftOut []PassedOver
	// Unsettled names the topics with an open transaction, whose records the positions could not take into account.
	Unsettled []string
}

// ExportedSubscription is one object for Declare, once FillVariables has been over it.
type ExportedSubscription struct {
	ID   string
	JSON json.RawMessage
}

// Export returns subscriptions as apply takes them. With positions, scanned is told of the records that are read.
func (c Caller) Export(ctx context.Context, q ExportQuery, scanned Progress) (Exported, error) {
	if err := c.requireAdmin(); err != nil {
		return Exported{}, err
	}
	// This comes before all reading, so that whatever happens meanwhile is later.
	began := time.Now()
	found, err := c.findToExport(ctx, q)
	if err != nil {
		return Exported{}, err
	}
	var exported Exported
	found = slices.DeleteFunc(found, func(s stored) bool {
		reason := s.whyNotExported()
		if reason != "" {
			exported.LeftOut = append(exported.LeftOut, PassedOver{s.ID, reason})
		}
		return reason != ""
	})
	var starts map[string]time.Time
	if q.Positions {
		if starts, exported.Unsettled, err = c.oldestOwed(ctx, found, began, scanned); err != nil {
			return Exported{}, err
		}
	}
	for _, s := range found {
		f := s.exported(q.Secrets)
		if q.Positions {
			f.setText(fieldStartFrom, startWords(starts[s.ID]))
			// Elsewhere it would be active, and send to an endpoint that is broken or gone.
			if s.current().Status == state.Paused {
				f[fieldPaused] = json.RawMessage("true")
			}
		}
		exported.Subscriptions = append(exported.Subscriptions, ExportedSubscription{s.ID, f.encodeForReading()})
	}
	return exported, nil
}

func (c Caller) findToExport(ctx context.Context, q ExportQuery) ([]stored, error) {
	wanted := make(map[string]bool, len(q.IDs))
	for _, id := range q.IDs {
		wanted[id] = true
	}
	found, err := c.findAll(ctx, func(s stored) bool {
		return (len(wanted) == 0 || wanted[s.ID]) && (q.Owner == "" || s.owner() == q.Owner)
	})
	if err != nil {
		return nil, err
	}
	for _, id := range q.IDs {
		if s, err := c.get(id); err != nil {
			return nil, err
		} else if q.Owner != "" && s.owner() != q.Owner {
			return nil, conflict(fmt.Sprintf("subscription %s does not belong to %q: leave out the id or the owner", id, q.Owner))
		}
	}
	return found, nil
}

func (s stored) whyNotExported() string {
	if sealed, is := errors.AsType[SealedError](s.requireOpened()); is {
		return "its seal " + sealed.Cause
	}
	var fault error
	if problem := s.malformed(); problem != nil {
		fault = problem
	} else if fault = s.requireSameKind(s.Record.Subscription); fault == nil {
		return ""
	}
	return fmt.Sprintf("its record is rejected (%v): fix it and apply it, or delete it", fault)
}

func (s stored) exported(withSecrets bool) fields {
	f := s.fields()
	maps.DeleteFunc(f, func(name string, value json.RawMessage) bool { return name == fieldSeek || jsonscan.IsNull(value) })
	f.setText(fieldID, s.ID)
	if !s.expiry().IsZero() {
		f.setText(fieldExpiresAt, s.expiry().Format(time.RFC3339))
	}
	if !withSecrets {
		delete(f, fieldSecret) // apply keeps this one unasked
		for _, place := range f.secrets() {
			f.setAt(place, json.RawMessage(keepMark))
		}
	}
	f.escapeVariables()
	return f
}

// readingOrder has the fields that come first in an export. The others follow by name.
var readingOrder = []string{fieldID, fieldOwner, fieldMethod, "feed", "event_types", "source_did", "filter", fieldScope, fieldURL, fieldSecret}

func (f fields) encodeForReading() []byte {
	rank := func(name string) uint { return uint(slices.Index(readingOrder, name)) } // -1 is the largest
	names := slices.SortedFunc(maps.Keys(f), func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
	return f.encodeIn(names)
}
