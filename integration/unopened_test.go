package integration

import (
	"bytes"
	"encoding/base64"
	"testing"

	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/state"
)

func TestAProcessorWithoutTheSealKeyLosesNothing(t *testing.T) {
	d := deploy(t, 1)
	secret := bytes.Repeat([]byte{7}, seal.KeyBytes)
	keys, err := seal.NewKeys([][]byte{secret})
	must(t, err)
	withKey := "--seal-keys=" + writeFile(t, "seal-keys", base64.StdEncoding.EncodeToString(secret)+"\n")
	writeSealed := func(s *subscriber) {
		record := s.record()
		record.Value = keys.Seal(s.id, record.Value)
		s.revision = d.produce(record)[0].Offset
	}
	older, newer := d.newSubscriber("older", nil), d.newSubscriber("newer", nil)
	p := d.start(withKey)
	writeSealed(older)
	older.awaitPhase(state.Active)
	d.stop(p)

	p = d.start()
	writeSealed(newer)
	must(t, says(newer.awaitPhase(state.Rejected).Error.Detail, "--seal-keys"))
	owed := d.produce(series("owed", 3)...)
	d.awaitLog(p, "stalled", "older", "--seal-keys")
	older.awaitPhase(state.Active)
	writeSealed(newer)
	newer.awaitPhase(state.Rejected)
	d.stop(p)

	d.start(withKey)
	older.awaitExactly(owed)
	newer.awaitExactly(owed)
}
