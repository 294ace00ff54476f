package integration

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// idHider is a broker's listener that writes zeros in place of some topic ids.
type idHider struct {
	net.Listener
	hidden atomic.Pointer[[][16]byte]
}

type idHidingConn struct {
	net.Conn
	hider *idHider
}

func (h *idHider) listen(network, address string) (_ net.Listener, err error) {
	h.Listener, err = net.Listen(network, address)
	return h, err
}

func (h *idHider) Accept() (net.Conn, error) {
	conn, err := h.Listener.Accept()
	return idHidingConn{conn, h}, err
}

// Write gets one whole answer at a time.
func (c idHidingConn) Write(answer []byte) (int, error) {
	if hidden := c.hider.hidden.Load(); hidden != nil {
		for _, id := range *hidden {
			answer = bytes.ReplaceAll(answer, id[:], make([]byte, len(id)))
		}
	}
	return c.Conn.Write(answer)
}

func TestTopicsThatGainIDsAreTheSameTopics(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts four processors; the store's tests have the ids")
	}
	t.Parallel()
	var hider idHider
	broker, err := testbed.StartFake(kfake.ListenFn(hider.listen))
	must(t, err)
	t.Cleanup(broker.Close)
	d := deployOn(t, broker)
	d.createEvents(1)
	b := d.otherEvents(1)
	d.flags = []string{eventsTopics(d, b)}
	d.applyTopics()
	topics, err := d.admin.ListTopics(d.context())
	must(t, err)
	var ids [][16]byte
	for _, topic := range topics {
		ids = append(ids, topic.ID)
	}
	renewClients := func() { d.client, b.client = d.newClient(), d.newClient() }

	hider.hidden.Store(&ids)
	renewClients()
	p := d.start()
	s := d.subscribe("all", nil)
	first, second := d.produce(series("first", 2)...), b.produce(series("second", 3)...)
	s.awaitExactly(first, second)
	d.stop(p)
	if err := logSays(p, "could not save"); err == nil {
		t.Error("positions were not saved")
	}

	// An operator's reset is found without ids too.
	hider.hidden.Store(nil)
	d.awaitNoLag()
	b.awaitNoLag()
	b.resetOffset(0, 2)
	hider.hidden.Store(&ids)
	p = d.start()
	s.awaitRequests(6)
	d.stop(p)

	hider.hidden.Store(nil)
	renewClients()
	p = d.start()
	s.awaitExactly(first, second, second[2:], b.produce(series("third", 1)...))
	d.stop(p)
	b.remakeEvents()
	d.requireRefusal(nil, b.events, "made again")
}
