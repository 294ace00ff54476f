package store

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/table"
)

func TestTheTableIsFreshBeforeAFloodIsParsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tab, end := table.New(&table.Validator{}), int64(0)
		b := newBacklog(tab)
		// read gives the backlog one fetch that ends the topic, in a buffer that is then used again.
		read := func(ids ...string) {
			for _, id := range ids {
				value := []byte(`{"event_types":["a"],"delivery_url":"https://example.com/","delivery_secret":"sixteen-letters-or-more"}` +
					strings.Repeat(" ", lightWeight/6))
				must(t, b.take(t.Context(), []event.Record{{Offset: end, Key: []byte(id), Value: value}}))
				clear(value)
				end++
			}
			time.Sleep(time.Minute)
			tab.ApplyAnswers(nil, 0, time.Now())
			must(t, b.reached(t.Context(), end, time.Now()))
		}
		applied := func(id string) bool {
			e, _ := tab.Get(id)
			return e.Record.Valid()
		}
		flood := func(name string) (ids []string) {
			for i := range 30 {
				ids = append(ids, fmt.Sprint(name, i))
			}
			return ids
		}

		read(flood("loaded")...)
		read("few")
		if !applied("loaded29") || !applied("few") {
			t.Fatal("the first load and a single record were not applied at once")
		}
		read(flood("flood")...)
		read("later")
		awaited := make(chan error, 1)
		go func() { awaited <- tab.Await(t.Context(), end, 0) }()
		synctest.Wait()
		tab.Read(func(v table.View) {
			if !v.Fresh(time.Now()) {
				t.Error("the flood made the table stale")
			}
		})
		if applied("flood29") || applied("later") || len(awaited) > 0 {
			t.Fatal("the flood was parsed by the reader, overtaken, or taken for applied")
		}

		go func() { _ = b.parse(t.Context()) }() // it only ends with the test
		must(t, <-awaited)
		synctest.Wait()
		if read("last"); !applied("flood29") || !applied("later") || !applied("last") {
			t.Error("not everything was applied")
		}
	})
}
