package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/internal/state/format"
)

// withSections returns the sample as a later release might write it, with a section for each name.
func withSections(needed bool, names ...string) []byte {
	w := writer{bytes: sample().Encode()}
	w.bytes[0] |= hasSections
	w.numbers(int64(len(names)))
	for _, name := range names {
		w.numbers(int64(len(name)))
		w.bytes = append(w.bytes, name...)
		if needed {
			w.numbers(1)
		} else {
			w.numbers(0)
		}
		w.numbers(3)
		w.bytes = append(w.bytes, 0xff, 0, 0xff)
	}
	return w.bytes
}

func TestUnknownSectionsAreSkippedUnlessNeeded(t *testing.T) {
	value := withSections(false, "activity", "rates")
	if got, err := Decode(value); err != nil || !reflect.DeepEqual(got, sample()) {
		t.Errorf("got %+v, %v", got, err)
	}
	for cut := range value {
		if _, err := Decode(value[:cut]); !errors.Is(err, errDamaged) {
			t.Errorf("the first %d bytes give %v", cut, err)
		}
	}
	if _, err := Decode(withSections(true, "rates")); !errors.Is(err, format.ErrNewer) || !strings.Contains(err.Error(), `"rates"`) {
		t.Errorf("a needed section gives %v", err)
	}
}

func TestThisReleaseWritesWhatTheFirstWrote(t *testing.T) {
	if !bytes.Equal(sample().Encode(), released(t, "checkpoint-v1.bin")) {
		t.Error("the sample is encoded differently, which the first release may not read")
	}
}

func TestAnIdentitySkipsUnknownFieldsUnlessNeeded(t *testing.T) {
	if id, err := decodeIdentity([]byte(`{"v":1,"group":"g","more_topics":[{"name":"b"}]}`)); err != nil || id.Group != "g" {
		t.Errorf("got %+v, %v", id, err)
	}
	for _, value := range []string{`{"v":2}`, `{"v":1,"needs":["topics"]}`} {
		if _, err := decodeIdentity([]byte(value)); !errors.Is(err, format.ErrNewer) {
			t.Errorf("%s gives %v", value, err)
		}
	}
}

func TestOnlyAnExactKeyIsACheckpoints(t *testing.T) {
	var s Set
	records := []event.Record{{Key: []byte("partition/7/generation/0/resets/0"), Value: sample().Encode()}}
	for _, key := range []string{"partition/7/generation/0/resets/0/topic/b", "partition/07/generation/0/resets/1", "topic/b/partition/7", "identity/b", ""} {
		records = append(records, event.Record{Key: []byte(key), Value: []byte("of a later release")})
	}
	if err := s.Apply(records); err != nil {
		t.Fatal(err)
	}
	if got, err := s.At(Place{Partition: 7}).Decode(); err != nil || !reflect.DeepEqual(got, sample()) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnEntryWithAnUnknownFlagIsRefused(t *testing.T) {
	value := (&Checkpoint{Entries: []Entry{{Offset: Unstarted}}}).Encode()
	value = binary.AppendVarint(value[:len(value)-1], isUnstarted|(knownFlags+1))
	if c, err := Decode(value); err == nil {
		t.Errorf("got %+v", c)
	}
}
