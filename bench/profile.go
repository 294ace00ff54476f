package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// profile is a running CPU profile of a trial's first processor. A nil one saves nothing.
type profile struct {
	processor *testbed.Processor
	conn      *net.TCPConn
	path      string // without the file extension
}

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

func (s *stage) startProfile(ctx context.Context, name string) (*profile, error) {
	if s.profileDir == "" || len(s.processors) == 0 {
		return nil, nil
	}
	name = notInFileName.ReplaceAllString(strings.ToLower(strings.ReplaceAll(name, ",0", "0")), "-")
	p := &profile{processor: s.processors[0], path: filepath.Join(s.profileDir, strings.Trim(name, "-"))}
	err := s.await(ctx, 5*time.Millisecond, func() error {
		conn, err := net.Dial("tcp", p.processor.AdminAddr)
		p.conn, _ = conn.(*net.TCPConn)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("starting a profile: %w", err)
	}
	context.AfterFunc(ctx, func() { p.conn.Close() })
	if _, err := io.WriteString(p.conn, "GET /debug/pprof/profile?seconds=3600 HTTP/1.1\r\nHost: localhost\r\n\r\n"); err != nil {
		return nil, fmt.Errorf("starting a profile: %w", err)
	}
	return p, nil
}

// save ends the CPU profile and writes it, with a heap profile beside it.
func (p *profile) save() error {
	if p == nil {
		return nil
	}
	cpu, err := p.finish()
	if err != nil {
		return fmt.Errorf("reading the CPU profile: %w", err)
	}
	heap, err := p.processor.Get("/debug/pprof/heap")
	if err != nil {
		return fmt.Errorf("reading the heap profile: %w", err)
	}
	if err := os.WriteFile(p.path+".cpu.pprof", cpu, 0o600); err != nil {
		return err
	}
	return os.WriteFile(p.path+".heap.pprof", []byte(heap), 0o600)
}

// finish closes the sending half of the connection. net/http/pprof then stops early and still answers,
// so the profile covers the window, whose length is not known in advance.
func (p *profile) finish() ([]byte, error) {
	if err := p.conn.CloseWrite(); err != nil {
		return nil, err
	}
	reply, err := http.ReadResponse(bufio.NewReader(p.conn), nil)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the processor answers %s", reply.Status)
	}
	return io.ReadAll(reply.Body)
}
