package cli

import (
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/internal/manage"
)

func TestStreamedAttemptsAreTheJSONOfTheWholeLog(t *testing.T) {
	for _, log := range []manage.Log{
		{SubscriptionID: "a", Attempts: []manage.Attempt{}},
		{SubscriptionID: `"b"`, Attempts: []manage.Attempt{{Error: "<\u202e>"}, {Attempt: 2}}, SearchedBackTo: time.UnixMilli(1500).UTC()},
	} {
		var got, want strings.Builder
		err := printAttemptsJSON(&got, log.SubscriptionID, func(visit func(manage.Attempt) error) (_ time.Time, err error) {
			for _, a := range log.Attempts {
				err = errors.Join(err, visit(a))
			}
			return log.SearchedBackTo, err
		})
		if err := errors.Join(err, printJSON(&want, log)); err != nil || got.String() != want.String() {
			t.Errorf("got %s, %v; want %s", &got, err, &want)
		}
	}
}

func TestAttemptsHaveATopicColumnOnlyWithSeveralTopics(t *testing.T) {
	for several, want := range map[bool]string{false: "PARTITION 7", true: "TOPIC orders"} {
		var out strings.Builder
		_, err := printAttemptsTable(&out, several, func(visit func(manage.Attempt) error) (time.Time, error) {
			return time.Time{}, visit(manage.Attempt{Timestamp: time.UnixMilli(1500), Outcome: "delivered", Topic: "orders", Partition: 7})
		})
		headings, row, _ := strings.Cut(out.String(), "\n")
		columns := regexp.MustCompile("  +")
		if got := columns.Split(headings, -1)[3] + " " + columns.Split(row, -1)[3]; err != nil || got != want {
			t.Errorf("the fourth column is %q, not %q: %v", got, want, err)
		}
	}
}
