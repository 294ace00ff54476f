package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/eep-stream/eep-stream/filter"
)

const pageEvents = 1000

func (r *round) paging() (rows []row) {
	for _, c := range []struct {
		how    string
		filter *filter.Filter
	}{
		{"1% selected by a text", onTenant("eq", tenantName(0))},
		// No text is in every event that differs from a value.
		{"1% selected by no text", onTenant("ne", decoyTenantName)},
		{"no filter", nil},
	} {
		t := r.standard(restart, backlogEvents)
		t.tenants, t.api, t.strict, t.capMiB = 0, true, true, defaultCapMiB
		f := r.explore("paging, "+c.how, t, func(ctx context.Context, s *stage) error { return s.pushAndPage(ctx, c.filter) })
		rows = append(rows,
			f.row("events scanned per CPU-second by the head reader", f.get("head"), goal{}),
			f.more("the same by pages", f.get("pages"), goal{}),
			f.more("pages ÷ the head reader", f.get("pages")/f.get("head"), atLeast(0.8)),
			f.more("events scanned a second by pages", f.get("pages a second"), goal{}),
			f.more("bytes read for pages ÷ log", f.get("logs"), goal{}))
	}
	return rows
}

func onTenant(op, name string) *filter.Filter {
	return &filter.Filter{Match: "all", Conditions: []filter.Condition{{Path: "data.tenant", Op: op, Value: encoded(name)}}}
}

// pushAndPage has one backlog read twice with the same filter: for a subscription, and then in pages.
func (s *stage) pushAndPage(ctx context.Context, f *filter.Filter) error {
	cursor, backlog, err := s.pushBacklog(ctx, f)
	if err != nil {
		return err
	}
	query := url.Values{"limit": {strconv.Itoa(pageEvents)}}
	if f != nil {
		query.Set("filter", string(encoded(f)))
	}
	l := newLedger(backlog, 0, pageEvents, false)
	l.order = newOrder()
	s.receiver.ledger.Store(l)
	return s.notePages(ctx, l, query, cursor)
}

// pushBacklog measures the head reader on a backlog, for one subscription. It returns that with the cursor before it.
func (s *stage) pushBacklog(ctx context.Context, f *filter.Filter) (cursor string, _ *traffic, _ error) {
	subscription := s.subscription(0, 0)
	subscription.Selection = filter.Selection{EventTypes: []string{"*"}, Filter: f}
	s.write(ctx, 0, subscription)
	if err := s.startServing(ctx); err != nil {
		return "", nil, err
	}
	if err := s.awaitActive(ctx, 0, 1); err != nil {
		return "", nil, err
	}
	if err := s.deliver(ctx, s.plan(s.partitions, s.partitions, 1), 0); err != nil {
		return "", nil, err
	}
	if err := s.awaitCommit(ctx); err != nil {
		return "", nil, err
	}
	beforeBacklog, err := s.caller(unlimitedKey).page(ctx, "from=now", new(bytes.Buffer))
	if err != nil {
		return "", nil, err
	}
	startUp, err := s.timeEmptyRestart(ctx)
	if err != nil {
		return "", nil, err
	}

	// Of a hundred tenants, only the first is left for a filter to select.
	backlog := planTraffic(s.trial.corpus, s.produced, s.events, s.partitions, 100, 0)
	for i, tenant := range backlog.tenants {
		if backlog.tenants[i] = 0; tenant > 0 && f != nil {
			backlog.tenants[i] = decoyTenant
		}
	}
	return beforeBacklog.Cursor, backlog, s.noteHeadReader(ctx, s.announce(backlog), startUp)
}

// timeEmptyRestart returns the CPU time of a start without a backlog, and leaves the processor stopped.
func (s *stage) timeEmptyRestart(ctx context.Context) (time.Duration, error) {
	if err := s.stop(); err != nil {
		return 0, err
	}
	if err := s.startServing(ctx); err != nil {
		return 0, err
	}
	used, err := readUsage(s.processes)
	if err != nil {
		return 0, err
	}
	return used.cpu, s.stop()
}

// noteHeadReader leaves out the start-up, which pages do not pay for.
func (s *stage) noteHeadReader(ctx context.Context, l *ledger, startUp time.Duration) error {
	s.producer.logBytes.Store(0)
	if err := s.producer.produce(ctx, l, 0); err != nil {
		return err
	}
	w, err := s.openWindow(ctx, s.start)
	if err != nil {
		return err
	}
	if err := s.awaitDelivery(ctx, l); err != nil {
		return err
	}
	pushed, err := w.close(ctx, l)
	if err != nil {
		return err
	}
	s.report("%s: the head reader took %.2f CPU-s, of which %.2f are start-up", s.label, pushed.cpu.Seconds(), startUp.Seconds())
	if pushed.cpu > startUp {
		s.figures["head"] = float64(len(l.tenants)) / (pushed.cpu - startUp).Seconds()
	}
	return nil
}

func (s *stage) notePages(ctx context.Context, l *ledger, query url.Values, cursor string) error {
	runtime.GC()
	profile, err := s.startProfile(ctx, s.label+" pages")
	if err != nil {
		return err
	}
	before, err := readUsage(s.processes)
	if err != nil {
		return err
	}
	var body bytes.Buffer
	started := time.Now()
	for cursor != "" {
		query.Set("cursor", cursor)
		p, err := s.caller(unlimitedKey).page(ctx, query.Encode(), &body)
		if err != nil {
			return err
		}
		if cursor = p.NextCursor; len(p.events) > 0 {
			l.enter(0, p.events, time.Now())
		}
	}
	wall := time.Since(started)
	after, err := readUsage(s.processes)
	if err != nil {
		return err
	}
	if err := l.read().verdict(); err != nil {
		return fmt.Errorf("after the last page: %w", err)
	}
	scanned := float64(len(l.tenants))
	s.figures["pages"], s.figures["pages a second"] = scanned/(after.cpu-before.cpu).Seconds(), scanned/wall.Seconds()
	s.figures["logs"] = float64(after.readBytes-before.readBytes) / float64(s.producer.logBytes.Load())
	return profile.save()
}

type page struct {
	// events is what stands between the array's brackets.
	events     []byte
	Cursor     string `json:"cursor"`
	NextCursor string `json:"next_cursor"`
}

// page reads into body. It parses only what is around the events, so that the processor does not idle between pages.
func (c caller) page(ctx context.Context, query string, body *bytes.Buffer) (p page, _ error) {
	asked := call{method: http.MethodGet, path: "events?" + query}
	reply, err := c.send(ctx, asked)
	if err != nil {
		return p, err
	}
	defer reply.Body.Close()
	body.Reset()
	if _, err := body.ReadFrom(reply.Body); err != nil {
		return p, fmt.Errorf("reading a page: %w", err)
	}
	text := body.Bytes()
	first, last := bytes.IndexByte(text, '['), bytes.LastIndexByte(text, ']')
	if reply.StatusCode != http.StatusOK || first < 0 || last < first ||
		json.Unmarshal(slices.Concat(text[:first+1], text[last:]), &p) != nil || p.Cursor == "" {
		return p, asked.unexpected(answer{code: reply.StatusCode, text: text})
	}
	p.events = bytes.TrimSpace(text[first+1 : last])
	return p, nil
}
