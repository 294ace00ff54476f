package joint

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// slowCalls take a second each, and answer with their questions.
func slowCalls(every time.Duration) (*Calls[int, []int], *[][]int) {
	var made [][]int
	return New(every, func(ctx context.Context, questions []int) []int {
		slices.Sort(questions)
		made = append(made, questions)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
		return questions
	}), &made
}

func TestQuestionsThatComeDuringACallShareTheNext(t *testing.T) {
	for every, wantTime := range map[time.Duration]time.Duration{0: 2 * time.Second, 5 * time.Second: 6 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			calls, made := slowCalls(every)
			began := time.Now()
			var asking sync.WaitGroup
			for question := range 4 {
				asking.Go(func() {
					if answer, err := calls.Ask(t.Context(), question); err != nil || !slices.Contains(answer, question) {
						t.Errorf("%d is answered with %v, %v", question, answer, err)
					}
				})
				synctest.Wait()
			}
			asking.Wait()
			if !reflect.DeepEqual(*made, [][]int{{0}, {1, 2, 3}}) || time.Since(began) != wantTime {
				t.Errorf("the calls were %v, and took %s", *made, time.Since(began))
			}
		})
	}
}

func TestOneWhoLeavesTakesOnlyItsOwnQuestionAlong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, made := slowCalls(0)
		began := time.Now()
		var asking sync.WaitGroup
		ask := func(question int, patience time.Duration, want error) {
			asking.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				if _, err := calls.Ask(ctx, question); !errors.Is(err, want) {
					t.Errorf("%d ends with %v", question, err)
				}
			})
			synctest.Wait()
		}
		// The first call ends with its only asker. The second goes on for the one who stays.
		ask(0, 200*time.Millisecond, context.DeadlineExceeded)
		ask(1, 100*time.Millisecond, context.DeadlineExceeded)
		ask(2, 500*time.Millisecond, context.DeadlineExceeded)
		ask(3, time.Hour, nil)
		asking.Wait()
		if !reflect.DeepEqual(*made, [][]int{{0}, {2, 3}}) || time.Since(began) != 1200*time.Millisecond {
			t.Errorf("the calls were %v, and took %s", *made, time.Since(began))
		}
	})
}
