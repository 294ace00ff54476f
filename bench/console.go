package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/state/activity"
	"github.com/eep-stream/eep-stream/internal/state/statusrecord"
	"github.com/eep-stream/eep-stream/state"
)

// timedPages are fetched with an admin's key.
var timedPages = []string{
	"/eep/subscriptions?sort=id", "/eep/subscriptions?sort=delay", "/eep/subscriptions?sort=failures", "/eep/subscriptions?sort=events",
	"/console/subscriptions?sort=id", "/console/subscriptions?sort=delay", "/console/subscriptions?sort=failures", "/console/subscriptions?sort=events",
	"/console/subscriptions/" + subscriptionID(0),
}

func (r *round) pages() (rows []row) {
	t := r.light()
	t.api, t.unverified = true, true
	size := max(r.subscriptions, t.tenants+1)
	f := r.explore(fmt.Sprintf("pages with %d and then %s busy subscriptions", t.tenants, grouped(size)), t, func(ctx context.Context, s *stage) error {
		if err := s.begin(ctx); err != nil {
			return err
		}
		if err := s.timePages(ctx, "few ", s.tenants); err != nil {
			return err
		}
		if err := s.addActive(ctx, size-s.tenants); err != nil {
			return err
		}
		// This also buries the page's attempts under the others'.
		if err := s.deliver(ctx, s.plan(size, s.partitions, size), 0); err != nil {
			return err
		}
		return s.timePages(ctx, "many ", size)
	})
	for i, path := range timedPages {
		next := f.more
		if i == 0 {
			next = f.row
		}
		few, many := f.get("few "+path), f.get("many "+path)
		rows = append(rows, next("`"+path+"`: ms with 100", few, goal{}), f.more("ms above twice that", many-2*few, atMost(20)))
	}
	return rows
}

// timePages measures the median of 21 fetches of each page in milliseconds, once that many subscriptions are ranked.
func (s *stage) timePages(ctx context.Context, prefix string, subscriptions int) error {
	if err := s.inventActivity(ctx, subscriptions, 1); err != nil {
		return err
	}
	for _, path := range timedPages {
		times := make([]float64, 21)
		for i := range times {
			started := time.Now()
			if _, err := s.fetchPage(ctx, path); err != nil {
				return err
			}
			times[i] = milliseconds(time.Since(started))
		}
		slices.Sort(times)
		s.figures[prefix+path] = median(times)
	}
	return nil
}

// fetchPage demands a page that names a subscription, as a redirect to signing in would be quick too.
func (s *stage) fetchPage(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.apiAddr+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+adminKey)
	request.Header.Set("Cookie", "eep_key="+adminKey)
	reply, err := apiClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	if err == nil && (reply.StatusCode != http.StatusOK || !bytes.Contains(page, []byte("subscriber-"))) {
		err = fmt.Errorf("GET %s answers %d: %.300s", path, reply.StatusCode, page)
	}
	return page, err
}

// inventActivity writes what that many busy subscriptions would have left in the last minutes, and waits until it is ranked.
func (s *stage) inventActivity(ctx context.Context, subscriptions, minutes int) error {
	lives, err := s.readLives(ctx, subscriptions)
	if err != nil {
		return err
	}
	last, now := subscriptionID(subscriptions-1), time.Now()
	for ago := minutes - 1; ago >= 0; ago-- {
		encoder := activity.NewEncoder(1, now.Add(-time.Duration(ago)*time.Minute), now.Add(time.Minute))
		for number := range subscriptions {
			e := activity.Entry{Subscription: activity.Subscription{ID: subscriptionID(number), Life: lives[subscriptionID(number)]}}
			e.Requests, e.Failures = int64(5+number%50), int64(number%20/19)
			e.Events, e.Reply, e.Delay = e.Requests-e.Failures, time.Duration(e.Requests)*20*time.Millisecond, 150*time.Millisecond
			if e.Failures > 0 && ago == 0 {
				e.Owed = time.Duration(number) * time.Millisecond
			}
			if e.ID == last && ago == 0 {
				e.Events = 1_000_000 + int64(number)
			}
			encoder.Add(e)
		}
		var records []*kgo.Record
		for _, value := range encoder.Values() {
			records = append(records, &kgo.Record{Topic: s.names.Activity, Value: value})
		}
		if err := s.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return fmt.Errorf("writing to topic %s: %w", s.names.Activity, err)
		}
	}
	return s.await(ctx, 200*time.Millisecond, func() error {
		page, err := s.fetchPage(ctx, "/eep/subscriptions?sort=events&limit=1")
		if err == nil && !bytes.Contains(page, []byte(`"`+last+`"`)) {
			err = fmt.Errorf("%s is not ranked first", last)
		}
		return err
	})
}

// readLives finds the activity.Subscription.Life of each.
func (s *stage) readLives(ctx context.Context, subscriptions int) (map[string]int64, error) {
	client, err := s.broker.Client(kgo.ConsumeTopics(s.names.Status), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	lives := make(map[string]int64, subscriptions)
	for len(lives) < subscriptions {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("reading topic %s: %w", s.names.Status, err)
		}
		for record := range fetches.RecordsAll() {
			if status, err := statusrecord.Decode(record.Offset, record.Value); err == nil && status.Status.Status == state.Active {
				lives[status.SubscriptionID] = status.CreatedAt.UnixMilli()
			}
		}
	}
	return lives, nil
}

func (r *round) activityCost() []row {
	t := r.light()
	t.api, t.unverified, t.timed, t.tenants = true, true, false, r.subscriptions
	how := grouped(t.tenants) + " busy subscriptions, "
	with := r.explore(how+"with an hour of activity", t, keepAllBusy)
	t.noActivity = true
	without := r.explore(how+"without the activity topic", t, keepAllBusy)
	return []row{
		without.row("events per CPU-second", without.get("rate"), goal{}),
		with.row("÷ without, per CPU-second", with.get("rate")/without.get("rate"), atLeast(0.97)),
		with.more("MiB that the peak is above that without", with.peakMiB-without.peakMiB, atMost(100)),
	}
}

func keepAllBusy(ctx context.Context, s *stage) error {
	if s.noActivity {
		if _, err := kadm.NewClient(s.client).DeleteTopic(ctx, s.names.Activity); err != nil {
			return fmt.Errorf("deleting topic %s: %w", s.names.Activity, err)
		}
	}
	if err := s.startServing(ctx); err != nil {
		return err
	}
	if !s.noActivity {
		if err := s.inventActivity(ctx, s.tenants, activity.Minutes); err != nil {
			return err
		}
	}
	if err := s.deliver(ctx, s.plan(s.tenants, s.partitions, s.tenants), 0); err != nil {
		return err
	}
	events := max(s.tenants, int(400_000*s.scale))
	profile, err := s.startProfile(ctx, s.label)
	if err != nil {
		return err
	}
	cpu, wall, err := s.spend(ctx, s.plan(events, s.partitions, s.tenants), 0)
	if err != nil {
		return err
	}
	s.figures["rate"], s.figures["speed"] = float64(events)/cpu.Seconds(), float64(events)/wall.Seconds()
	return profile.save()
}
