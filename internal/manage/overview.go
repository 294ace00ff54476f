package manage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/eep-stream/eep-stream/internal/state/activity"
	"github.com/eep-stream/eep-stream/internal/state/stall"
	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/internal/text/plural"
)

// Overview is how all that a caller may see is doing.
type Overview struct {
	// Well is false if anything needs attention. Sentence says it in words.
	Well     bool
	Sentence string
	// Subscriptions counts the caller's, and NeedAttention those that are failing, delayed, rejected, or paused by their failures.
	Subscriptions, NeedAttention int
	// Attention has the worst of those, up to 10.
	Attention []Row
	Activity  Activity
	// Processors is set only for an admin. ProcessorsUnknown says why not, if the group could not be described.
	Processors        []Processor
	ProcessorsUnknown string
}

// Processor is one member of the group.
type Processor struct {
	// ID is the member's, and Host the address that Kafka sees it at.
	ID, Host string
	Topics   []OwnedPartitions
}

// OwnedPartitions is what a processor has of one topic.
type OwnedPartitions struct {
	Topic      string
	Partitions []int32
}

const mostAttention = 10

// Overview sums the caller's subscriptions up.
func (c Caller) Overview(ctx context.Context) (o Overview, err error) {
	if err := c.store.SyncTable(ctx); err != nil {
		return o, err
	}
	m := c.measure(ctx)
	var (
		hour     *activity.Hour
		concerns []concern
		obstacle string
	)
	if c.grants.admin {
		if err := c.loadCheckpoints(ctx, "looking for the processors"); err != nil {
			return o, err
		}
		o.Subscriptions = c.store.Table.Len()
		hour, concerns = m.surveyAll()
		if o.Processors, err = c.describeProcessors(ctx); err != nil {
			o.ProcessorsUnknown = err.Error()
		} else if len(o.Processors) == 0 {
			obstacle = "No processor is running, so nothing is delivered"
		}
		obstacle = cmp.Or(obstacle, operatorsStall(c.store.StallReports(), m.now))
	} else {
		o.Subscriptions, hour, concerns, obstacle = m.surveyOwn()
	}
	slices.SortFunc(concerns, concern.compare)
	for _, worst := range concerns[:min(len(concerns), mostAttention)] {
		if s, err := c.get(worst.id); err == nil {
			if err := c.pace(ctx, len(s.Record.Value)); err != nil {
				return Overview{}, err
			}
			o.Attention = append(o.Attention, m.row(s))
		}
	}
	o.Activity, o.NeedAttention, o.Well = m.activity(hour), len(concerns), obstacle == "" && len(concerns) == 0
	o.Sentence = o.sentence(obstacle, concerns)
	return o, c.requireKey(ctx)
}

// concern is a subscription that needs attention.
type concern struct {
	id     string
	health Health
	delay  time.Duration
}

// concernWords lists the kinds, worst first, as a sentence counts them.
var concernWords = []struct {
	health Health
	words  string
}{
	{HealthFailing, "failing"}, {HealthPaused, "paused by failures"}, {HealthDelayed, "delayed"},
	{HealthRejected, "rejected"}, {HealthPending, "not verified"},
}

func (c concern) severity() (rank int) {
	for rank < len(concernWords) && concernWords[rank].health != c.health {
		rank++
	}
	return rank
}

func (c concern) compare(other concern) int {
	return cmp.Or(cmp.Compare(c.severity(), other.severity()), cmp.Compare(other.delay, c.delay), strings.Compare(c.id, other.id))
}

func appendConcern(concerns []concern, s stored, delay time.Duration) []concern {
	if health := healthOf(s.current(), s.Record.Subscription, delay); health == HealthDelayed || s.Troubled() {
		return append(concerns, concern{s.ID, health, delay})
	}
	return concerns
}

// surveyAll looks only at the subscriptions that the table or the ranking has singled out.
func (m measurer) surveyAll() (hour *activity.Hour, concerns []concern) {
	m.caller.store.Table.EachTroubled(func(e table.Entry) {
		var delay int64
		if m.Off == "" {
			delay = m.Ranking.Value(activity.Subscription{ID: e.ID, Life: e.Life()}, activity.Delay)
		}
		concerns = appendConcern(concerns, stored{e}, time.Duration(delay)*time.Millisecond)
	})
	if m.Off != "" {
		return new(activity.Hour), concerns
	}
	hour = m.View.All(m.now)
	for ranked, milliseconds := range m.Ranking.After(activity.Delay, math.MaxInt64, "") {
		s, err := m.caller.get(ranked.ID)
		if err != nil || s.Life() != ranked.Life {
			continue
		}
		delay := time.Duration(milliseconds) * time.Millisecond
		if hour.Owed = max(hour.Owed, delay); delay < delayedAfter {
			break
		}
		if !s.Troubled() {
			concerns = appendConcern(concerns, s, delay)
		}
	}
	return hour, concerns
}

func (m measurer) surveyOwn() (subscriptions int, hour *activity.Hour, concerns []concern, obstacle string) {
	hour = new(activity.Hour)
	reports := m.caller.store.StallReports()
	for s := range m.caller.ownedBy(m.caller.grants.owner) {
		subscriptions++
		var delay time.Duration
		if m.shows(s) {
			its := m.hourOf(s)
			hour.Add(its)
			delay = its.Owed
		}
		concerns = appendConcern(concerns, s, delay)
		// An event that a stalled reader has not reached gives no delay.
		if slices.ContainsFunc(m.caller.stallsOnFeed(s, reports, m.now), Stall.ours) && !s.isSaved() && !s.dormant() {
			obstacle = strings.TrimSuffix(ourDelay, ".")
		}
	}
	return subscriptions, hour, concerns, obstacle
}

// operatorsStall names the oldest wait that is the operator's to fix, or is empty.
func operatorsStall(reports []stall.Report, now time.Time) (words string) {
	oldest := now
	for _, r := range reports {
		for _, s := range r.Stalls {
			if now.Sub(r.At) <= stall.ExpiresAfter && s.Reason.Operators() && s.Since.Before(oldest) {
				oldest, words = s.Since, fmt.Sprintf("Deliveries are stalled on %s, where %s (%s)", r.Host, s.Reason.Cause(), s.Reason.Fix())
			}
		}
	}
	return words
}

func (o *Overview) sentence(obstacle string, concerns []concern) string {
	subscriptions := plural.Count(o.Subscriptions, "subscription")
	switch {
	case obstacle != "":
		return obstacle + "."
	case o.Subscriptions == 0:
		return "There are no subscriptions yet."
	case len(concerns) == 0 && o.Activity.Off != "":
		return fmt.Sprintf("All is well: %s, and no endpoint is failing.", subscriptions)
	case len(concerns) == 0:
		return fmt.Sprintf("All is well: %s, and %s delivered in the last hour.", subscriptions, plural.Count(int(o.Activity.Hour.Events), "event"))
	}
	counts := make(map[Health]int)
	for _, c := range concerns {
		counts[c.health]++
	}
	var kinds []string
	for _, kind := range concernWords {
		if n := counts[kind.health]; n > 0 {
			kinds = append(kinds, fmt.Sprintf("%d %s", n, kind.words))
		}
	}
	verb := "need"
	if len(concerns) == 1 {
		verb = "needs"
	}
	return fmt.Sprintf("%d of %s %s attention: %s.", len(concerns), subscriptions, verb, strings.Join(kinds, ", "))
}

// describeProcessors needs the checkpoints to be loaded.
func (s *Service) describeProcessors(ctx context.Context) (processors []Processor, err error) {
	identity := s.store.Checkpoints.Identity()
	if identity == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, detailTimeout)
	defer cancel()
	described, err := kadm.NewClient(s.store.Client()).DescribeGroups(ctx, identity.Group)
	group, found := described[identity.Group]
	if err = cmp.Or(err, group.Err); err != nil || !found {
		return nil, fmt.Errorf("describing group %q: %w", identity.Group, cmp.Or(err, errors.New("the broker left it out of its answer")))
	}
	for _, member := range group.Members {
		p := Processor{ID: member.MemberID, Host: strings.TrimPrefix(member.ClientHost, "/")}
		if assigned, ok := member.Assigned.AsConsumer(); ok {
			for _, t := range assigned.Topics {
				p.Topics = append(p.Topics, OwnedPartitions{t.Topic, slices.Sorted(slices.Values(t.Partitions))})
			}
		}
		slices.SortFunc(p.Topics, func(a, b OwnedPartitions) int { return strings.Compare(a.Topic, b.Topic) })
		processors = append(processors, p)
	}
	return processors, nil
}
