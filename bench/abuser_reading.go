package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// The kinds of reading. All must be accepted at least once.
const (
	kindPage     = "page"
	kindTemplate = "template"
	kindLookUp   = "look-up"
	kindStream   = "unread stream"
	kindUnread   = "unread page"
	kindPoll     = "unread poll"
)

var readingKinds = []string{kindPage, kindTemplate, kindLookUp, kindStream, kindUnread, kindPoll}

// largestTemplate has nearly 16 KiB, and all 32 placeholders. Each is the whole of data, which has to be escaped as text.
var largestTemplate = encoded(map[string]string{"text": strings.Repeat("{{data}}"+strings.Repeat(".", 500), 32)})

// read pages and searches as fast as it is let, and then takes all its readers for replies that it never reads.
func (a *abuser) read(ctx context.Context, own holdings) error {
	const span, callers = 4 * time.Second, 16
	var turn atomic.Int64
	anyOf := func(ids []string) string { return "subscription_id=" + ids[int(turn.Add(1))%len(ids)] }
	// Each call has a filter of its own, as large as a request's headers allow.
	costly := func() string { return "filter=" + url.QueryEscape(string(encoded(a.costlyFilter(8<<10, false)))) }
	get := func(kind string, path func() string) callKind {
		return callKind{kind, func() call { return call{method: http.MethodGet, path: path()} }}
	}
	const all = "&from=earliest&limit=1000"

	err := a.hammer(ctx, span, callers,
		get(kindTemplate, func() string { return "events?" + anyOf(own.templated) + all }),
		get(kindPage, func() string { return "events?" + costly() + all }),
		get(kindPage, func() string { return "events?" + anyOf(own.large) + all }),
		get(kindPage, func() string { return "events?" + costly() + "&order=desc" }))
	if err != nil {
		return err
	}
	// A byte search finds the second id in every event, as the beginning of its source.
	err = a.hammer(ctx, span, callers,
		get(kindLookUp, func() string { return fmt.Sprint("events?since=absent-", turn.Add(1)) }),
		get(kindLookUp, func() string { return "events?since=did:web:shop.example.com" }),
		get(kindLookUp, func() string { return fmt.Sprint("events?id=absent-", turn.Add(1)) }))
	if err != nil {
		return err
	}

	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	unread := []callKind{
		get(kindStream, func() string { return "stream?from=earliest&" + anyOf(own.templated) }),
		get(kindPoll, func() string { return "events?from=now&wait=60&" + anyOf(own.large) }),
		get(kindUnread, func() string { return "events?" + anyOf(own.templated) + all }),
		get(kindStream, func() string { return "stream?from=earliest&" + costly() }),
	}
	const mostReaders = 20
	for i := range 3 * mostReaders { // an unread page may be given up meanwhile
		limit, err := a.leaveUnread(ctx, unread[i%len(unread)])
		if err != nil {
			return err
		}
		if limit == limitReaders && i >= mostReaders {
			return sleep(ctx, span)
		}
	}
	return fmt.Errorf("the limit %s did not refuse the last of %d unread calls", limitReaders, 3*mostReaders)
}

// leaveUnread makes a call that stays open until ctx ends. It counts as accepted unless it is refused promptly.
func (a *abuser) leaveUnread(ctx context.Context, kind callKind) (limit string, _ error) {
	asked := kind.next()
	conn, err := a.ask(ctx, narrowDialer, asked.path, "")
	if err != nil {
		return "", err
	}
	if err := conn.SetReadDeadline(time.Now().Add(250 * time.Millisecond)); err != nil {
		return "", err
	}
	got, _, err := readHeaders(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		got = answer{code: http.StatusOK}
	} else if err != nil {
		return "", err
	}
	return a.count(kind.name, asked, got)
}

// searchedInVain reports whether the answer is one of the two for an id that is not in the log.
func searchedInVain(got answer) bool {
	return got.code == http.StatusGone || got.code == http.StatusServiceUnavailable && strings.Contains(got.Detail, "from")
}
