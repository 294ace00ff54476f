package manage

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestALinkEndsWithItsKey(t *testing.T) {
	p, broker := withKeysTopic(t)
	ctx, elsewhere := t.Context(), newKeysProcessor(t, broker)
	link := func(from NewKey) NewKey {
		t.Helper()
		made, err := p.CreateLink(ctx, from.ID, time.Hour)
		p.must(err)
		return made
	}
	revoked, kept := p.create(scopedAcme), p.create(scopedAcme)
	ending, staying := link(revoked), link(kept)
	session := elsewhere.key(ending.Token)
	if err := errorOf(p.CreateLink(ctx, ending.ID, time.Hour)); !answers(err, 409, revoked.ID) {
		t.Errorf("a link from a link gives %v", err)
	}

	done, err := p.RevokeKey(ctx, revoked.ID, KeepSubscriptions)

	if err != nil || done.OtherKeys != 2 {
		t.Errorf("the revocation gives %+v, %v", done, err)
	}
	elsewhere.awaitAnswer(ending.Token, 401, "send a known key")
	if err := elsewhere.ring.Check(session); err == nil {
		t.Error("the link's open session goes on")
	}
	if err := errorOf(p.CreateLink(ctx, revoked.ID, time.Hour)); !answers(err, 404, "") {
		t.Errorf("a link from the revoked key gives %v", err)
	}
	if listed, err := p.ListKeys(ctx, ""); err != nil || len(listed) != 2 || listed[0].CopiedFrom+listed[1].CopiedFrom != kept.ID {
		t.Errorf("the keys are %+v, %v", listed, err)
	}

	elsewhere.key(staying.Token)
	p.must(p.writeKeys(ctx, kgo.Record{Key: []byte(kept.ID)}))
	elsewhere.awaitAnswer(staying.Token, 401, "send a known key")
}
