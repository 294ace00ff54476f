package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// proxy stands in front of a broker and holds each request and each answer back for half a round trip.
// Any number of them may be on their way at once, so it does not limit bandwidth.
type proxy struct {
	listener  net.Listener
	broker    string
	roundTrip time.Duration

	mu             sync.Mutex
	open, mostOpen int
	requests       int
}

func startProxy(broker string, roundTrip time.Duration) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the proxy: %w", err)
	}
	p := &proxy{listener: listener, broker: broker, roundTrip: roundTrip}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p, nil
}

func (p *proxy) addr() string { return p.listener.Addr().String() }

// close stops listening. An open connection ends with its client or the broker.
func (p *proxy) close() { p.listener.Close() }

// counts returns the most connections that were ever open at once, and the requests so far.
func (p *proxy) counts() (connections, requests int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.mostOpen, p.requests
}

func (p *proxy) count(connections, requests int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open += connections
	p.mostOpen, p.requests = max(p.mostOpen, p.open), p.requests+requests
}

func (p *proxy) serve(client net.Conn) {
	p.count(1, 0)
	defer p.count(-1, 0)
	defer client.Close()
	time.Sleep(p.roundTrip) // TCP's handshake
	broker, err := net.Dial("tcp", p.broker)
	if err != nil {
		return
	}
	go p.forward(client, broker, func() {})
	p.forward(broker, client, func() { p.count(0, 1) })
}

// forward copies Kafka's messages, each of which starts with its length, and then closes the destination.
func (p *proxy) forward(to, from net.Conn, each func()) {
	defer to.Close()
	written := make(chan struct{})
	close(written)
	for {
		message, err := readMessage(from)
		if err != nil {
			<-written
			return
		}
		each()
		due, before, this := time.Now().Add(p.roundTrip/2), written, make(chan struct{})
		written = this
		go func() {
			defer close(this)
			<-before
			time.Sleep(time.Until(due))
			if _, err := to.Write(message); err != nil {
				from.Close()
			}
		}()
	}
}

func readMessage(from io.Reader) ([]byte, error) {
	var length [4]byte
	if _, err := io.ReadFull(from, length[:]); err != nil {
		return nil, err
	}
	message := make([]byte, len(length)+int(binary.BigEndian.Uint32(length[:])))
	_, err := io.ReadFull(from, message[copy(message, length[:]):])
	return message, err
}

// startDistantBroker starts a broker that advertises a proxy, so that a processor has no way around that.
// The clients of the broker returned connect directly, and are neither delayed nor counted.
func startDistantBroker(ctx context.Context, realKafka bool, roundTrip time.Duration) (*testbed.Broker, *proxy, error) {
	addrs, err := testbed.FreeAddrs(1)
	if err != nil {
		return nil, nil, err
	}
	p, err := startProxy(addrs[0], roundTrip)
	if err != nil {
		return nil, nil, err
	}
	start := startFakeBehind
	if realKafka {
		start = startKafkaBehind
	}
	broker, err := start(ctx, p)
	if err != nil {
		p.close()
		return nil, nil, err
	}
	return broker, p, nil
}

func startFakeBehind(_ context.Context, p *proxy) (*testbed.Broker, error) {
	broker, err := testbed.StartFake(kfake.ListenFn(func(network, _ string) (net.Listener, error) {
		listener, err := net.Listen(network, p.broker)
		return advertising{listener, p.listener.Addr()}, err
	}))
	if err != nil {
		return nil, err
	}
	broker.ClientOptions = append(broker.ClientOptions, kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, p.broker)
	}))
	return broker, nil
}

// advertising gives another address to the embedded broker, which tells clients that of its listener.
type advertising struct {
	net.Listener
	addr net.Addr
}

func (a advertising) Addr() net.Addr { return a.addr }

func startKafkaBehind(ctx context.Context, p *proxy) (*testbed.Broker, error) {
	cluster, err := testbed.StartCluster(ctx, 1, map[string]string{
		"listeners":                      "PLAINTEXT://${plain},CONTROLLER://${controller},DISTANT://" + p.broker,
		"advertised.listeners":           "PLAINTEXT://${plain},DISTANT://" + p.addr(),
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,DISTANT:PLAINTEXT",
	})
	if err != nil {
		return nil, err
	}
	return cluster.Broker, nil
}
