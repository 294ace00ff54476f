package manage

import (
	"bytes"
	"context"
	"encoding/json"
	"math"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/history"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

const excerptBytes = 1024

// DeadLetter is a letter as a caller may see it.
type DeadLetter struct {
	// Offset is the letter's own, by which it is redriven.
	Offset int64     `json:"offset"`
	Time   time.Time `json:"time"`
	// SubscriptionID is empty for an invalid record.
	SubscriptionID string `json:"subscription_id,omitempty"`
	Code           string `json:"code"`
	Reason         string `json:"reason"`
	Resolved       bool   `json:"resolved"`
	// Redrivable is false for an invalid record, one that was cut, and a letter whose subscription is gone.
	Redrivable bool `json:"redrivable"`

	EventID   string          `json:"event_id,omitempty"`
	EventType string          `json:"event_type,omitempty"`
	Event     json.RawMessage `json:"event,omitempty"`
	// Excerpt is the start of a record that is no event. Only an admin sees such letters.
	Excerpt  string      `json:"excerpt,omitempty"`
	Original RecordPlace `json:"original"`
}

// RecordPlace is where a record is in the log.
type RecordPlace struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

var (
	letterPaths                      = jsonscan.NewPaths()
	letterTypePath, letterSourcePath = letterPaths.Add("type"), letterPaths.Add("source")
)

// letterViewer decides what one call may see of each letter.
type letterViewer struct {
	Caller
	decoder event.Decoder
	scanner jsonscan.Scanner
	// everyID lets an admin see the letters of no subscription, and of one that is gone.
	everyID       bool
	subscriptions map[string]letterAccess
	checks        map[grantKey]*eventCheck
}

// letterAccess has no check if the subscription is not the caller's.
type letterAccess struct {
	created time.Time
	check   *eventCheck
}

type grantKey struct {
	tier    string
	notices bool
}

// eventCheck applies a selection to single envelopes.
type eventCheck struct {
	matcher *filter.Matcher
	all     bool
	source  func(string) bool
}

func newEventCheck(s history.Selection) *eventCheck {
	index := filter.NewIndex()
	if s.Selector != nil {
		index.Put(0, s.Selector)
	}
	return &eventCheck{matcher: filter.NewMatcher(index), all: s.Selector == nil, source: s.Source}
}

// selects leaves the source to its caller.
func (c *eventCheck) selects(envelope []byte) bool {
	matches, err := c.matcher.Match(envelope)
	return err == nil && (c.all || len(matches) > 0)
}

// newLetterViewer needs a table that is up to date.
func (c Caller) newLetterViewer(everyID bool) *letterViewer {
	v := &letterViewer{
		Caller: c, decoder: c.store.Decoder, everyID: everyID && c.grants.admin,
		subscriptions: make(map[string]letterAccess), checks: make(map[grantKey]*eventCheck),
	}
	v.decoder.MaxBytes = math.MaxInt
	return v
}

func (v *letterViewer) accessTo(ctx context.Context, id string) (access letterAccess, err error) {
	access, known := v.subscriptions[id]
	if known {
		return access, nil
	}
	if s, missing := v.get(id); missing == nil && v.mayReceive(s.reach()) == nil {
		if access.created, err = v.createdAt(ctx, s); err != nil {
			return letterAccess{}, err
		}
		access.check = v.checkOf(s.reach())
	}
	v.subscriptions[id] = access
	return access, nil
}

// checkOf returns nil for a tier that the gates no longer have.
func (v *letterViewer) checkOf(r reach) *eventCheck {
	key := grantKey{r.tier, r.notices}
	if v.checks[key] == nil {
		granted, err := v.granted(r.tier)
		if r.notices {
			granted, err = noticesOf(v.grants.owner, v.grants.admin)
		}
		if err != nil {
			return nil
		}
		v.checks[key] = newEventCheck(granted)
	}
	return v.checks[key]
}

// view returns false for a letter that the caller may not know of. The result's Event is valid until the next call.
func (v *letterViewer) view(ctx context.Context, l Letter) (_ DeadLetter, visible bool, err error) {
	access, err := v.accessTo(ctx, l.Subscription)
	if err != nil {
		return DeadLetter{}, false, err
	}
	// An earlier subscription of that id may have been somebody else's.
	own := access.check != nil && !l.Time.Before(access.created)
	if !own && !v.everyID {
		return DeadLetter{}, false, nil
	}
	check := access.check
	if !own {
		check = v.checkOf(reach{})
	}
	shown := DeadLetter{
		Offset: l.Offset, Time: l.Time.UTC(), SubscriptionID: l.Subscription, Code: l.Code, Reason: l.Reason, Resolved: l.Resolved,
		Original: RecordPlace{Topic: l.Record.Topic, Partition: l.Record.Partition, Offset: l.Record.Offset},
	}
	if l.Subscription != "" && !l.Truncated && v.openEvent(&shown, l, check) {
		shown.Redrivable = own
		return shown, true, nil
	}
	if !v.grants.admin {
		return DeadLetter{}, false, nil
	}
	shown.Excerpt = strings.ToValidUTF8(string(l.Record.Value[:min(len(l.Record.Value), excerptBytes)]), "\uFFFD")
	return shown, true, nil
}

// openEvent adds the letter's event, if it is one and passes the check.
func (v *letterViewer) openEvent(shown *DeadLetter, l Letter, check *eventCheck) bool {
	v.decoder.TopicInID = v.store.Checkpoints.WasAdded(l.Record.Topic)
	envelope, err := v.decoder.Envelope(&l.Record)
	if err != nil || !check.selects(envelope) || v.scanner.Scan(envelope, letterPaths) != nil {
		return false
	}
	text := func(path jsonscan.PathID) string {
		if at := v.scanner.At(path); at != nil && bytes.HasPrefix(envelope[at.Start:], []byte(`"`)) {
			return string(jsonscan.Text(envelope[at.Start:at.End]))
		}
		return ""
	}
	if check.source != nil && !check.source(text(letterSourcePath)) {
		return false
	}
	shown.EventID, shown.EventType, shown.Event = string(check.matcher.EventID()), text(letterTypePath), envelope
	return true
}
