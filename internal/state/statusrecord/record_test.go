package statusrecord

import (
	"bytes"
	"errors"
	"os"
	"testing"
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
		if _, err := Decode(0, []byte(value)); err == nil || errors.Is(err, ErrNewerFormat) != newer {
			t.Errorf("%s gives %v", value, err)
		}
	}
}
