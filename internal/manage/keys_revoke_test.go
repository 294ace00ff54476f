package manage

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/eep-stream/eep-stream/internal/state/seal"
	"github.com/eep-stream/eep-stream/state"
)

func TestACallThatOutlastsItsKeyDoesNothing(t *testing.T) {
	p, _ := withKeysTopic(t)
	ctx := t.Context()
	p.must(p.Load(ctx))
	answerAll(t, p.Caller)
	created, other := p.create(scopedAcme), p.create(`{"owner":"ops","admin":true}`)
	c, admin := p.ring.As(p.key(created.Token)), p.ring.As(p.key(other.Token))

	late := make(chan error, 1)
	p.must(p.store.WithLock(ctx, lockName("owner", "acme"), func(ctx context.Context) error {
		go func() { late <- subscribeError(t, c, "") }()
		return errorOf(p.RevokeKey(ctx, created.ID, DeleteSubscriptions))
	}))
	if err := <-late; !answers(err, 401, "") {
		t.Errorf("a subscribe that waited for a lock gives %v", err)
	}

	mustApply(t, p.Caller, "s", `,"owner":"acme","scope":`+acmeScope)
	p.must(errorOf(p.RevokeKey(ctx, other.ID, KeepSubscriptions)))
	for doing, err := range map[string]error{
		"a patch":        errorOf(c.Patch(ctx, "s", []byte(`{"max_batch_size":2}`))),
		"a test":         errorOf(c.StartTest(ctx, "s")),
		"a list":         func() error { _, _, err := c.List(ctx, ListQuery{}); return err }(),
		"a deletion":     c.Delete(ctx, "s"),
		"creating a key": errorOf(admin.CreateKeyFrom(ctx, []byte(`{"owner":"ops","admin":true}`))),
		"a revocation":   errorOf(admin.RevokeKey(ctx, created.ID, DeleteSubscriptions)),
	} {
		if !answers(err, 401, "") {
			t.Errorf("%s gives %v", doing, err)
		}
	}
	if left, _, err := p.List(ctx, ListQuery{}); err != nil || len(left) != 1 || left[0].MaxBatchSize != 1 {
		t.Errorf("there are %+v, %v", left, err)
	}
}

func TestAnAdminThatRevokesItsOwnKeyEndsItsSubscriptions(t *testing.T) {
	p, _ := withKeysTopic(t)
	p.must(p.Load(t.Context()))
	created := p.create(`{"owner":"ops","admin":true}`)
	p.must(p.write(t.Context(), draft{id: "s", value: []byte(record(`,"owner":"ops"`))}))
	if done, err := p.ring.As(p.key(created.Token)).RevokeKey(t.Context(), created.ID, DeleteSubscriptions); err != nil || done.Changed != 1 {
		t.Errorf("it gives %+v, %v", done, err)
	}
}

// ofSize returns a valid record of acme's with that many bytes.
func ofSize(bytes int) []byte {
	values := strings.Repeat(`"`+strings.Repeat("x", 253)+`",`, 99)
	conditions := strings.Repeat(`{"path":"data.a","op":"in","value":[`+values+`"x"]},`, 10)
	text := record(`,"owner":"acme","filter":{"match":"all","conditions":[` + conditions + `{"path":"data.a","op":"in","value":[%s"x"]}]}`)
	missing := bytes - len(text) + len("%s")
	return fmt.Appendf(nil, text, strings.Repeat(`"xxxxx",`, missing/8-1)+`"`+strings.Repeat("x", 5+missing%8)+`",`)
}

func TestNoRecordsSizeKeepsARevocationFromPausing(t *testing.T) {
	p, _ := withKeysTopic(t)
	ctx := t.Context()
	created := p.create(scopedAcme)
	sealing := withKeys(t, p.Caller, "a")
	p.must(sealing.Load(ctx))
	p.must(sealing.write(ctx, draft{id: "sealed", value: ofSize(state.MaxSubscriptionBytes - 20)}))
	p.must(p.write(ctx, draft{id: "full", value: ofSize(state.MaxSubscriptionBytes)}, draft{id: "small", value: []byte(record(`,"owner":"acme"`))}))

	done, err := p.RevokeKey(ctx, created.ID, PauseSubscriptions)

	if !answers(err, 409, "the key is revoked") || !answers(err, 409, "subscription full") || done.Changed != 2 {
		t.Errorf("it gives %+v, %v", done, err)
	}
	if s := mustFind(t, sealing, "sealed"); !s.pauseRequested() || s.Record.Seal != seal.Current || !mustFind(t, sealing, "small").pauseRequested() {
		t.Errorf("the others are not both paused: %v", s.malformed())
	}
}
