package httpwire

import (
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

type closable struct {
	net.Conn
	closed chan struct{}
}

func (c closable) Close() error {
	close(c.closed)
	return nil
}

func isClosed(c *conn) bool {
	select {
	case <-c.stream.(closable).closed:
		return true
	default:
		return false
	}
}

func TestPoolAgreesWithAPlainList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 5
		var p pool
		var idle, dropped []*conn
		random := rand.New(rand.NewPCG(1, 2))
		for range 2000 {
			origin := Origin{address: "abc"[random.IntN(3):], secure: random.IntN(2) == 0}
			switch random.IntN(20) {
			case 0:
				time.Sleep(time.Duration(random.IntN(40)) * time.Second)
				synctest.Wait()
			case 1, 2, 3, 4, 5, 6, 7:
				var want *conn
				for _, c := range idle {
					if c.origin == origin {
						want = c
					}
				}
				if got := p.take(origin); got != want || got != nil && isClosed(got) {
					t.Fatalf("got %p, want %p and open", got, want)
				}
				idle = slices.DeleteFunc(idle, func(c *conn) bool { return c == want })
			default:
				c := newConn(origin, &socket{}, closable{closed: make(chan struct{})})
				p.put(c, time.Now(), limit)
				idle = append(idle, c)
			}
			for len(idle) > limit || len(idle) > 0 && time.Since(idle[0].idleSince) >= idleTimeout {
				idle, dropped = idle[1:], append(dropped, idle[0])
			}
		}
		p.close()
		if !isClosed(idle[0]) || slices.ContainsFunc(dropped, func(c *conn) bool { return !isClosed(c) }) || len(p.top) > 0 {
			t.Error("a connection was left open")
		}
	})
}
