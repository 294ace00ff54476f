package manage

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
)

const (
	lettersReadFor                                            = 2 * time.Second
	leastLetterWindow, firstLetterWindow, largestLetterWindow = 8, 128, 32 << 10
)

var errEnoughLetters = errors.New("the call has read enough dead letters")

// LettersQuery asks for a page of dead letters.
type LettersQuery struct {
	Unresolved bool
	Code       string
	// Cursor is the NextCursor of the page before.
	Cursor string
	// Limit is DefaultPageEvents unless it says, and at most MostPageEvents.
	Limit int
}

// LetterPage has the newest letters first. It may be short, or empty, and still have a NextCursor.
type LetterPage struct {
	Letters    []DeadLetter `json:"dead_letters"`
	NextCursor string       `json:"next_cursor,omitempty"`
}

// DeadLetters returns a page of one subscription's letters: those within the caller's grants, and none of an earlier
// subscription with that id.
func (c Caller) DeadLetters(ctx context.Context, id string, q LettersQuery) (LetterPage, error) {
	ctx, cancel := context.WithTimeout(ctx, longestRead)
	defer cancel()
	s, err := c.findGranted(ctx, id)
	if err != nil {
		return LetterPage{}, err
	}
	created, err := c.createdAt(ctx, s)
	if err != nil {
		return LetterPage{}, err
	}
	return c.pageOfLetters(ctx, LetterFilter{Subscription: id, Since: created}, q)
}

// AllDeadLetters is DeadLetters for all the caller's subscriptions. An admin gets every letter, invalid records included.
func (c Caller) AllDeadLetters(ctx context.Context, q LettersQuery) (LetterPage, error) {
	ctx, cancel := context.WithTimeout(ctx, longestRead)
	defer cancel()
	if err := c.store.SyncTable(ctx); err != nil {
		return LetterPage{}, err
	}
	return c.pageOfLetters(ctx, LetterFilter{}, q)
}

func (c Caller) pageOfLetters(ctx context.Context, f LetterFilter, q LettersQuery) (LetterPage, error) {
	if q.Limit < 0 {
		return LetterPage{}, invalidRead("/limit", fmt.Sprintf("must be a whole number from 1 to %d", MostPageEvents))
	}
	before, err := parseLetterCursor(q.Cursor, lettersBefore, letterCursor{offset: math.MaxInt64})
	if err != nil {
		return LetterPage{}, err
	}
	f.Code, f.Unresolved = q.Code, q.Unresolved
	page := LetterPage{Letters: []DeadLetter{}}
	err = c.searchLetters(ctx, f, func(search *letterSearch) error {
		room := letterRoom{letters: min(cmp.Or(q.Limit, DefaultPageEvents), MostPageEvents), bytes: MostPageBytes}
		for _, part := range search.parts {
			if part.partition < before.partition {
				continue
			} else if part.partition == before.partition {
				part.to = min(part.to, before.offset)
			}
			reached, err := search.backwards(ctx, part, &room, &page)
			if reached > part.from {
				page.NextCursor = letterCursor{part.partition, reached}.text(lettersBefore)
			}
			if err != nil || page.NextCursor != "" {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return LetterPage{}, err
	}
	return page, nil
}

// letterRoom is what a page can still take.
type letterRoom struct{ letters, bytes int }

// backwards adds letters to the page from growing windows of offsets, and returns the offset below which it has not looked.
func (s *letterSearch) backwards(ctx context.Context, part letterPart, room *letterRoom, page *LetterPage) (reached int64, err error) {
	for window := int64(firstLetterWindow); part.to > part.from; {
		if room.letters == 0 || room.bytes <= 0 || s.late() {
			break
		}
		var kept []DeadLetter
		within, size := part, 0
		within.from = max(part.from, part.to-window)
		reached = within.from
		_, err := s.scan(ctx, within, window > leastLetterWindow || s.begun, func(_ Letter, shown DeadLetter) error {
			shown.Event = bytes.Clone(shown.Event)
			kept, size = append(kept, shown), size+len(shown.Event)
			for len(kept) > room.letters || size > room.bytes && len(kept)+len(page.Letters) > 1 && len(kept) > 0 {
				reached, size = kept[0].Offset+1, size-len(kept[0].Event)
				kept[0], kept = DeadLetter{}, kept[1:]
			}
			return nil
		})
		if errors.Is(err, errEnoughLetters) {
			// However large the letters are, every call gets a few further.
			window = leastLetterWindow
			continue
		} else if err != nil {
			return 0, err
		}
		slices.Reverse(kept)
		page.Letters, s.begun = append(page.Letters, kept...), true
		room.letters, room.bytes, part.to = room.letters-len(kept), room.bytes-size, reached
		if reached > within.from {
			break
		}
		window = min(4*window, largestLetterWindow)
	}
	return part.to, nil
}

// letterSearch is one call's reading of the dead-letters topic, which has all customers' letters.
type letterSearch struct {
	*letterViewer
	filter LetterFilter
	parts  []letterPart
	until  time.Time
	// begun means that the call has something to show for its time.
	begun bool
}

// letterPart is the offsets of a partition that may hold selected letters.
type letterPart struct {
	partition int32
	from, to  int64
}

// searchLetters calls work within the caller's limits on searches. The table must be up to date.
func (c Caller) searchLetters(ctx context.Context, f LetterFilter, work func(*letterSearch) error) error {
	end, err := c.beginSearch(ctx)
	if err != nil {
		return err
	}
	defer end()
	search := &letterSearch{letterViewer: c.newLetterViewer(f.Subscription == ""), filter: f}
	if search.parts, err = c.letterParts(ctx, f); err != nil {
		return err
	}
	if err := c.syncResolved(ctx); err != nil {
		return err
	}
	search.until = time.Now().Add(lettersReadFor)
	return cmp.Or(work(search), c.requireKey(ctx))
}

func (c Caller) letterParts(ctx context.Context, f LetterFilter) (parts []letterPart, err error) {
	cl, topic := c.store.Client(), c.names.DeadLetters
	ends, err := logio.Ends(ctx, cl, topic)
	if err != nil {
		return nil, kafkaconn.Explain(err, "reading the dead letters")
	}
	start := logio.LogStart
	if !f.Since.IsZero() {
		start = logio.FirstAt(f.Since.UnixMilli())
	}
	partitions := logio.Partitions(len(ends))
	starts, err := logio.List(ctx, cl, topic, partitions, start)
	if err != nil {
		return nil, kafkaconn.Explain(err, "reading the dead letters")
	}
	for _, partition := range partitions {
		part := letterPart{partition, max(f.FromOffset, starts[partition].Offset), ends[partition]}
		if len(f.Offsets) > 0 {
			part.from, part.to = max(part.from, slices.Min(f.Offsets)), min(part.to-1, slices.Max(f.Offsets))+1
		}
		if starts[partition].Offset >= 0 && part.from < part.to {
			parts = append(parts, part)
		}
	}
	return parts, nil
}

func (s *letterSearch) late() bool { return s.begun && time.Now().After(s.until) }

// scan visits, oldest first, the selected letters that the caller may see, and returns the offset to go on from.
// If mayStop, it ends with errEnoughLetters when the time is up.
func (s *letterSearch) scan(ctx context.Context, part letterPart, mayStop bool, visit func(Letter, DeadLetter) error) (next int64, err error) {
	next, read := part.from, 0
	scanner := logio.NewScanner(s.store.Client(), s.names.DeadLetters, part.partition, s.log)
	err = scanner.Scan(ctx, part.from, part.to, func(r *event.Record) error {
		if next = r.Offset; mayStop && read > 0 && time.Now().After(s.until) {
			return errEnoughLetters
		}
		read += len(r.Value) + 1
		l, foreign := s.parseLetter(r)
		if foreign != nil || !s.filter.selects(l) {
			return nil
		}
		shown, visible, err := s.view(ctx, l)
		if !visible {
			return err
		}
		return visit(l, shown)
	})
	if err == nil || errors.Is(err, errEnoughLetters) {
		err = cmp.Or(s.pace(ctx, read/scanDiscount), err)
	}
	return next, err
}

// letterCursor is a place in the dead-letters topic. It grants nothing.
type letterCursor struct {
	partition int32
	offset    int64
}

// These begin a cursor, so that one is not used in the wrong direction.
const (
	lettersBefore = "before-"
	lettersFrom   = "from-"
)

func (c letterCursor) text(direction string) string {
	return fmt.Sprintf("%s%d-%d", direction, c.partition, c.offset)
}

func parseLetterCursor(text, direction string, start letterCursor) (letterCursor, error) {
	if text == "" {
		return start, nil
	}
	first, second, _ := strings.Cut(strings.TrimPrefix(text, direction), "-")
	partition, partitionErr := strconv.ParseUint(first, 10, 31)
	offset, offsetErr := strconv.ParseUint(second, 10, 63)
	c := letterCursor{int32(partition), int64(offset)}
	if partitionErr != nil || offsetErr != nil || c.text(direction) != text {
		return c, invalidRead("/cursor", "is not a next_cursor of this call: pass that exactly as it was given, or leave it out")
	}
	return c, nil
}
