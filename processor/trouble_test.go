package processor

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTroubleLastsFromTheFirstTryUntilASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var work progress
		began, refused := time.Now(), errors.New("refused")
		work.try("writing")
		if got := work.get(); got.err != nil {
			t.Errorf("a step that has just begun is %v", got.err)
		}
		time.Sleep(slowAfter)
		if got := work.get(); got.err == nil || !strings.Contains(got.err.Error(), "while writing") {
			t.Errorf("a silent step is %v", got.err)
		}

		_ = work.failed(refused)
		work.try("reading")
		work.passed()
		if got := work.get(); !errors.Is(got.err, refused) || !got.since.Equal(began) {
			t.Errorf("after an earlier step has passed again, the trouble is %+v", got)
		}
		work.try("writing")
		work.passed()
		if errors.Is(work.get().err, refused) {
			t.Error("the error outlasts its step's success")
		}
		if work.done(); work.get().err != nil {
			t.Error("the trouble outlasts the work")
		}
	})
}
