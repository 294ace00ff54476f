package statusrecord

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/state/format"
)

func TestFormatVersion1StillOpensWhole(t *testing.T) {
	value, err := os.ReadFile("testdata/status-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	r, err := Decode(99, value)
	if err != nil {
		t.Fatal(err)
	}
	if epoch, has := r.Epoch(); !has || epoch != 0 || r.Tracking.Start.Kind != StartNow {
		t.Errorf("tracking is %+v", r.Tracking)
	}
	if again, err := r.Encode(); err != nil || !bytes.Equal(again, bytes.TrimSpace(value)) {
		t.Errorf("it comes back as %s, %v", again, err)
	}
}

func TestWhatNoticesHaveToldStillOpensWhole(t *testing.T) {
	value, err := os.ReadFile("testdata/status-told-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	r, err := Decode(99, value)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := r.Encode(); err != nil || !bytes.Equal(again, bytes.TrimSpace(value)) {
		t.Errorf("it comes back as %s, %v", again, err)
	}
}

func TestAFirstAnswerIsItsOwnEpoch(t *testing.T) {
	for value, wantEpoch := range map[string]bool{
		`{"status":"active","tracking":{"v":1,"start":{"kind":"earliest"}}}`: true,
		`{"status":"rejected","tracking":{"v":1}}`:                           false,
	} {
		r, err := Decode(17, []byte(value))
		if epoch, has := r.Epoch(); err != nil || has != wantEpoch || (has && epoch != 17) {
			t.Errorf("%s has epoch %d, %t, %v", value, epoch, has, err)
		}
	}
}

func TestOtherWritersAreToldApart(t *testing.T) {
	for value, newer := range map[string]bool{`{"revision":"x","tracking":{"v":2}}`: true, `{"status":"active"}`: false, `oops`: false} {
		if _, err := Decode(0, []byte(value)); err == nil || errors.Is(err, format.ErrNewer) != newer {
			t.Errorf("%s gives %v", value, err)
		}
	}
}

func TestUnknownFieldsAreSkippedUnlessNeeded(t *testing.T) {
	r, err := Decode(3, []byte(`{"status":"active","later":[1],"tracking":{"v":1,"later":{},"start":{"kind":"earliest","later":2}}}`))
	if epoch, has := r.Epoch(); err != nil || !has || epoch != 3 {
		t.Errorf("with unknown fields the epoch is %d, %t, %v", epoch, has, err)
	}
	for _, version := range []string{"1", "2"} {
		_, err := Decode(0, []byte(`{"status":"active","tracking":{"v":`+version+`,"needs":["feeds"]}}`))
		if !errors.Is(err, format.ErrNewer) || !strings.Contains(err.Error(), `"feeds"`) {
			t.Errorf("version %s with a needed feature gives %v", version, err)
		}
	}
}

func TestAStartKnowsThePartitionsOfEachTopic(t *testing.T) {
	value, err := os.ReadFile("testdata/status-added-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	r, err := Decode(99, value)
	if err != nil {
		t.Fatal(err)
	}
	if again, err := r.Encode(); err != nil || !bytes.Equal(again, bytes.TrimSpace(value)) {
		t.Errorf("it comes back as %s, %v", again, err)
	}
	for _, c := range []struct {
		topic     string
		partition int32
		had       bool
	}{{"", 7, true}, {"", 8, false}, {"refunds", 1, true}, {"refunds", 2, false}, {"unknown to the registrar", 9, true}} {
		if r.Tracking.Start.Had(c.topic, c.partition) != c.had {
			t.Errorf("want %+v", c)
		}
	}
}

func TestASavedSelectionOpensWholeAndHasNoEpoch(t *testing.T) {
	value, err := os.ReadFile("testdata/status-saved-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	r, err := Decode(99, value)
	if _, has := r.Epoch(); err != nil || has || r.Tracking.Start.Partitions != PartitionsOfSaved {
		t.Fatalf("got %+v, %v", r, err)
	}
	if again, err := r.Encode(); err != nil || !bytes.Equal(again, bytes.TrimSpace(value)) {
		t.Errorf("it comes back as %s, %v", again, err)
	}
}
