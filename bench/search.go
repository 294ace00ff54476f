package main

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strings"
)

// search looks for an id that no event has, so that all of the log is read.
func (r *round) search() []row {
	t := r.standard(restart, backlogEvents)
	t.tenants, t.api, t.strict, t.capMiB = 0, true, true, defaultCapMiB
	f := r.explore("a search by id", t, func(ctx context.Context, s *stage) error {
		_, backlog, err := s.pushBacklog(ctx, onTenant("eq", tenantName(0)))
		if err != nil {
			return err
		}
		return s.noteSearch(ctx, len(backlog.tenants))
	})
	return []row{
		f.row("events matched per CPU-second by the head reader, 1% selected", f.get("head"), goal{}),
		f.more("events scanned per CPU-second by the search", f.get("search"), goal{}),
		f.more("the search ÷ the head reader", f.get("search")/f.get("head"), atLeast(3)),
		f.more("bytes read for the search ÷ log", f.get("logs"), goal{}),
	}
}

func (s *stage) noteSearch(ctx context.Context, events int) error {
	const searches = 5
	runtime.GC()
	profile, err := s.startProfile(ctx, s.label+" search")
	if err != nil {
		return err
	}
	before, err := readUsage(s.processes)
	if err != nil {
		return err
	}
	for i := range searches {
		// It looks like the others' ids. Only a search that has read everything answers with a 410.
		asked := call{method: http.MethodGet, path: "events?since=" + fmt.Sprintf("%s%0*d", idMark, len(blankID)-len(idMark), 9*events+i)}
		got, err := s.caller(unlimitedKey).try(ctx, asked)
		if err != nil {
			return err
		}
		if got.code != http.StatusGone || !strings.Contains(got.Detail, "no event") {
			return fmt.Errorf("the search did not reach the log's start: %w", asked.unexpected(got))
		}
	}
	after, err := readUsage(s.processes)
	if err != nil {
		return err
	}
	s.figures["search"] = searches * float64(events) / (after.cpu - before.cpu).Seconds()
	s.figures["logs"] = float64(after.readBytes-before.readBytes) / float64(searches*s.producer.logBytes.Load())
	return profile.save()
}
