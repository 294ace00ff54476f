package api

import (
	"bytes"
	"errors"
	"net/http"
	"testing"

	"github.com/eep-stream/eep-stream/state"
)

func TestAMistakeInARedriveSelectsNothing(t *testing.T) {
	for _, body := range []string{`null`, `[1]`, `{"offset":[1]}`, `{"Offsets":[1]}`, `{"offsets":null}`, `{"offsets":[null]}`, `{"offsets":["1"]}`, `{"unresolved":"yes"}`, `{} {}`} {
		if q, err := parseRedrive([]byte(body)); err == nil {
			t.Errorf("%s is read as %+v", body, q)
		}
	}
	if q, err := parseRedrive([]byte(`{"offsets":[]}`)); err != nil || q.Offsets == nil {
		t.Errorf("no offsets are read as %#v, %v", q.Offsets, err)
	}
}

func FuzzARepairBodyIsReadOrIsA400(f *testing.F) {
	f.Add([]byte(`{"event_ids":["a"],"from":"earliest","source":"s"}`))
	f.Add([]byte(`{"offsets":[1,2],"unresolved":true,"cursor":"from-0-1"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		_, redelivery := parseRedelivery(bytes.Clone(body))
		_, redrive := parseRedrive(body)
		for _, err := range []error{redelivery, redrive} {
			if p, is := errors.AsType[*state.Problem](err); err != nil && (!is || p.Status != http.StatusBadRequest) {
				t.Fatalf("%q gives %v", body, err)
			}
		}
	})
}
