package cli

import (
	"errors"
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
