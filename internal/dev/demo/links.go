package demo

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/server"
)

// keyLife ends the printed keys of a demo that was killed and never started again.
const keyLife = 7 * 24 * time.Hour

const links = `Open the console, where three sample shops get light traffic that is not printed here:

  as an admin     %[1]s/console#key=%[2]s
  as a customer   %[1]s/console#key=%[3]s

`

// printLinks gives each sample owner a new key, in place of any that a killed demo left.
func (d *demo) printLinks(ctx context.Context, ready server.Ready) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	admin, owners := ready.Service.As(manage.Admin()), append([]string{operator}, customers...)
	stored, err := admin.ListKeys(ctx, "")
	if err != nil {
		return fmt.Errorf("listing the keys: %w", err)
	}
	for _, key := range stored {
		if slices.Contains(owners, key.Owner) {
			d.keyIDs = append(d.keyIDs, key.ID)
		}
	}
	if err := d.kafka.ProduceSync(ctx, d.keyDeletions()...).FirstErr(); err != nil {
		return fmt.Errorf("removing an earlier demo's keys: %w", err)
	}
	d.keyIDs = nil

	tokens := map[string]string{}
	for _, owner := range owners {
		fields := manage.KeyFields{Owner: owner, Admin: true}
		if owner != operator {
			fields = manage.KeyFields{Owner: owner, Scope: scopeOf(owner)}
		}
		key, err := admin.CreateKey(ctx, manage.KeyRequest{KeyFields: fields, ExpiresAt: time.Now().Add(keyLife)})
		if err != nil {
			return fmt.Errorf("creating the key of %s: %w", owner, err)
		}
		d.keyIDs, tokens[owner] = append(d.keyIDs, key.ID), key.Token
	}
	d.receiver.printf(links, "http://"+dialable(ready.APIAddress), tokens[operator], tokens[bakery])
	return nil
}

// keyDeletions returns tombstones, which unlike revocations leave no record behind.
func (d *demo) keyDeletions() []*kgo.Record {
	var records []*kgo.Record
	for _, id := range d.keyIDs {
		records = append(records, &kgo.Record{Topic: d.names.Keys, Key: []byte(id)})
	}
	return records
}

func dialable(address net.Addr) string {
	if bound, ok := address.(*net.TCPAddr); ok && bound.IP.IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", bound.Port)
	}
	return address.String()
}
