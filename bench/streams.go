package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// stream is one tenant's GET /eep/stream, over as many connections as it takes.
type stream struct {
	caller
	tenant int
	conn   net.Conn
	lines  *bufio.Scanner
	// cursor is the id of the last whole message.
	cursor []byte
}

func (st *stream) open(ctx context.Context, dialer *net.Dialer) (err error) {
	var got answer
	if st.conn, err = st.ask(ctx, dialer, "stream", string(st.cursor)); err == nil {
		got, st.lines, err = readHeaders(st.conn)
	}
	if err == nil && got.code != http.StatusOK {
		err = call{method: http.MethodGet, path: "stream"}.unexpected(got)
	}
	if err != nil {
		return shortfall{fmt.Errorf("opening the stream of tenant %d: %w", st.tenant, err)}
	}
	return nil
}

// read passes on the data of each message until the connection ends. Like a browser, it drops a message that was cut off.
func (st *stream) read(arrived func(tenant int, data []byte)) error {
	var id, data []byte
	for st.lines.Scan() {
		name, value, _ := bytes.Cut(st.lines.Bytes(), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch {
		case string(name) == "id":
			id = append(id[:0], value...)
		case string(name) == "data":
			data = append(data, value...)
		case len(st.lines.Bytes()) == 0:
			if len(id) > 0 {
				st.cursor = append(st.cursor[:0], id...)
			}
			if len(data) > 0 {
				arrived(st.tenant, data)
			}
			data = data[:0]
		}
	}
	return cmp.Or(st.lines.Err(), io.EOF)
}

// audience is the streams of a stage, by tenant.
type audience struct {
	*stage
	streams []*stream
	// ledgers holds all the traffic, oldest first, since a stream that is behind gets events of earlier runs.
	ledgers atomic.Pointer[[]*ledger]
	readers sync.WaitGroup
}

// newAudience makes an owner and a scoped key for each tenant, and opens no stream.
func (s *stage) newAudience(ctx context.Context, tenants int) (*audience, error) {
	a := &audience{stage: s, streams: make([]*stream, tenants)}
	a.ledgers.Store(&[]*ledger{s.receiver.ledger.Load()})
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for tenant := range tenants {
		group.Go(func() error {
			name := tenantName(tenant)
			c, err := s.admit(ctx, newKey{Owner: name, Sources: []string{"*"}, Scope: onTenant("eq", name)})
			a.streams[tenant] = &stream{caller: c, tenant: tenant}
			return err
		})
	}
	return a, group.Wait()
}

func (a *audience) owe(t *traffic) *ledger {
	l := a.announce(t)
	a.ledgers.Store(new(append(slices.Clone(*a.ledgers.Load()), l)))
	return l
}

// spread plans events in equal shares for the first tenants.
func (a *audience) spread(events, tenants int) *ledger {
	return a.owe(spreadTraffic(a.trial.corpus, a.produced, events, a.partitions, tenants))
}

func (a *audience) arrived(tenant int, data []byte) {
	_, digits, _ := bytes.Cut(data, []byte(idMark))
	number, _ := readDigits(digits)
	for _, l := range slices.Backward(*a.ledgers.Load()) {
		if number >= l.first {
			l.enter(tenant, data, time.Now())
			return
		}
	}
}

// listen opens the streams, that many at once, and reads them until hangUp is called. The end of one ends the trial.
func (a *audience) listen(ctx context.Context, streams []*stream, atOnce int) (hangUp func(), _ error) {
	ctx, cancel := context.WithCancel(ctx)
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, st := range streams {
		group.Go(func() error {
			if err := st.open(ctx, new(net.Dialer)); err != nil {
				return err
			}
			a.readers.Go(func() {
				if err := st.read(a.arrived); ctx.Err() == nil {
					a.abort(shortfall{fmt.Errorf("the stream of tenant %d ended: %w", st.tenant, err)})
				}
			})
			return nil
		})
	}
	return func() { cancel(); a.readers.Wait() }, group.Wait()
}

// awaitTenants waits until the first tenants have all their events of those ledgers, or any ledger has a fault.
func (a *audience) awaitTenants(ctx context.Context, tenants int, ledgers ...*ledger) error {
	var fault error
	err := a.await(ctx, 20*time.Millisecond, func() error {
		var owed tally
		for _, l := range ledgers {
			owed.missing += l.missingOfFirst(tenants)
		}
		for _, l := range *a.ledgers.Load() {
			if fault = l.read().fault; fault != nil {
				return nil
			}
		}
		return owed.verdict()
	})
	return cmp.Or(fault, err)
}

// play produces the traffic, and waits until the first tenants have their part.
func (a *audience) play(ctx context.Context, l *ledger, rate, tenants int) error {
	if err := a.producer.produce(ctx, l, rate); err != nil {
		return err
	}
	return a.awaitTenants(ctx, tenants, l)
}
