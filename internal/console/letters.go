package console

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

const (
	lettersOnAPage = 25
	// redriveFor bounds each of the two steps of a redrive of all: finding the subscriptions, and asking for each.
	redriveFor    = 10 * time.Second
	failuresShown = 10
)

var letterRoutes = []route{
	{method: http.MethodGet, path: "/dead-letters", answer: listLetters},
	{method: http.MethodPost, path: "/dead-letters/redrive", answer: redriveLetters, within: searchTimeout},
}

type letterList struct {
	eventSearch
	Unresolved bool
	Letters    []manage.DeadLetter
	// Redrivable is whether any on the page is.
	Redrivable, Answered bool
	Choices              []string
	Pager                pager
}

func lettersPath(c call, cursor string) string {
	return withQuery("/dead-letters", "subscription", c.FormValue("subscription"), "show", c.FormValue("show"), "cursor", cursor)
}

func listLetters(ctx context.Context, c call) (err error) {
	list := letterList{eventSearch: readEventSearch(c), Unresolved: c.FormValue("show") == "unresolved", Choices: subscriptionChoices(ctx, c)}
	q := manage.LettersQuery{Unresolved: list.Unresolved, Cursor: c.FormValue("cursor"), Limit: lettersOnAPage}
	var found manage.LetterPage
	if list.Subscription == "" {
		found, err = c.caller.AllDeadLetters(ctx, q)
	} else {
		found, err = c.caller.DeadLetters(ctx, list.Subscription, q)
	}
	list.Letters, list.Answered = found.Letters, err == nil
	if err := list.refused(c, err); err != nil {
		return err
	}
	list.Redrivable = slices.ContainsFunc(found.Letters, func(l manage.DeadLetter) bool { return l.Redrivable })
	if q.Cursor != "" {
		list.Pager.First = lettersPath(c, "")
	}
	if found.NextCursor != "" {
		list.Pager.Next = lettersPath(c, found.NextCursor)
	}
	return render(c, page{Template: "letters", Title: "Dead letters", Section: "/dead-letters", Status: list.status()}, list)
}

type redrivePage struct {
	Results []redriveResult
	// More means that time ran out before all were asked for.
	More bool
	Back string
}

// redriveResult is what became of one subscription's letters. Failures has only the first few of those that Failed.
type redriveResult struct {
	ID                                   string
	Accepted, Delivered, Failed, Missing int
	Failures                             []string
	Stopped                              string
}

func (r redriveResult) Waiting() int { return r.Accepted - r.Delivered - r.Failed }

func redriveLetters(ctx context.Context, c call) error {
	p := redrivePage{Back: lettersPath(c, "")}
	all, only := c.PostFormValue("which") == "all", strings.TrimSpace(c.FormValue("subscription"))
	chosen, err := chosenLetters(c.PostForm["letter"], all)
	if err != nil {
		return err
	}
	if !c.confirmed() {
		q := question{Title: "Redrive the chosen letters?", Button: "Redrive", Cancel: p.Back, Section: "/dead-letters",
			Text: fmt.Sprintf("You have chosen %d.", len(c.PostForm["letter"]))}
		if all {
			q.Title, q.Text = "Redrive all unresolved letters?", "That is those of every subscription, and not only those on the page."
			if only != "" {
				q.Text = "That is all of " + only + "'s, and not only those on the page."
			}
		}
		q.Text += " Their events are sent to the endpoint now, without retries. That cannot be taken back."
		return c.ask(q)
	}
	defer func() { c.endTurn() }()
	if all && only != "" {
		chosen[only] = nil
	} else if all {
		if p.More, err = addUnresolved(ctx, &c, chosen); err != nil {
			return err
		}
	}
	p.redrive(ctx, &c, chosen)
	return render(c, page{Template: "letters-redriven", Title: "Redrive", Section: "/dead-letters"}, p)
}

// chosenLetters reads the ticked boxes, each OFFSET:SUBSCRIPTION, into the offsets of each subscription.
func chosenLetters(boxes []string, all bool) (map[string][]int64, error) {
	chosen := map[string][]int64{}
	if all {
		return chosen, nil
	} else if len(boxes) == 0 {
		return nil, refuse(http.StatusBadRequest, "no letter is chosen: go back, and tick those to redrive")
	}
	for _, box := range boxes {
		digits, id, _ := strings.Cut(box, ":")
		offset, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || len(boxes) > lettersOnAPage {
			return nil, refuse(http.StatusBadRequest, "the form is damaged: open the dead letters again")
		}
		chosen[id] = append(chosen[id], offset)
	}
	return chosen, nil
}

// addUnresolved adds, without offsets, each subscription that has a letter to redrive.
func addUnresolved(ctx context.Context, c *call, chosen map[string][]int64) (more bool, err error) {
	q := manage.LettersQuery{Unresolved: true, Limit: manage.MostPageEvents}
	for until := time.Now().Add(redriveFor); ; {
		found, err := c.caller.AllDeadLetters(ctx, q)
		if err != nil {
			return false, err
		}
		for _, l := range found.Letters {
			if l.Redrivable {
				chosen[l.SubscriptionID] = nil
			}
		}
		if q.Cursor = found.NextCursor; q.Cursor == "" || time.Now().After(until) {
			return q.Cursor != "", nil
		} else if err := c.nextCall(ctx); err != nil {
			return false, err
		}
	}
}

// redrive goes on past a subscription that refuses, such as a paused one. All share one wait for their results.
func (p *redrivePage) redrive(ctx context.Context, c *call, chosen map[string][]int64) {
	start := time.Now()
	for _, id := range slices.Sorted(maps.Keys(chosen)) {
		result := redriveResult{ID: id}
		for q := (manage.RedriveQuery{Offsets: chosen[id], Unresolved: chosen[id] == nil}); ; {
			if first := len(p.Results) == 0 && q.Cursor == ""; !first {
				if err := c.nextCall(ctx); err != nil {
					result.Stopped = c.refusal(err).Detail
					p.Results, p.More = append(p.Results, result), true
					return
				}
			}
			q.Wait = max(resentWait-time.Since(start), 0)
			done, err := c.caller.RedriveLetters(ctx, id, q)
			if err != nil {
				done.Stopped = c.refusal(err).Detail
			}
			result.add(done)
			if q.Cursor = done.NextCursor; q.Cursor == "" || done.Stopped != "" {
				break
			} else if time.Since(start) > redriveFor {
				p.More = true
				break
			}
		}
		if p.Results = append(p.Results, result); time.Since(start) > redriveFor {
			p.More = p.More || len(p.Results) < len(chosen)
			return
		}
	}
}

func (r *redriveResult) add(done manage.Redriven) {
	r.Accepted += len(done.Accepted)
	r.Delivered += done.Delivered
	r.Failed += len(done.Failed)
	r.Missing += len(done.NotFound)
	r.Stopped = done.Stopped
	for _, failure := range done.Failed {
		if len(r.Failures) < failuresShown && !slices.Contains(r.Failures, failure.Result) {
			r.Failures = append(r.Failures, failure.Result)
		}
	}
}
