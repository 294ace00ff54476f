package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// narrowDialer makes connections that fill after about 100 KB. With loopback's segments of 64 KiB,
// the kernel would take megabytes from the processor for each.
var narrowDialer = &net.Dialer{Control: func(_, _ string, raw syscall.RawConn) (err error) {
	controlErr := raw.Control(func(fd uintptr) {
		err = cmp.Or(unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG, 1400),
			unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, 8<<10))
	})
	return cmp.Or(controlErr, err)
}}

// ask sends a GET on a connection of its own, which ends with ctx at the latest, and reads nothing.
// An http.Client would add two goroutines to each of thousands.
func (c caller) ask(ctx context.Context, dialer *net.Dialer, path, lastEventID string) (net.Conn, error) {
	conn, err := dialer.DialContext(ctx, "tcp", c.addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	if lastEventID != "" {
		lastEventID = "Last-Event-ID: " + lastEventID + "\r\n"
	}
	_, err = fmt.Fprintf(conn, "GET /eep/%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n%s\r\n", path, c.addr, c.key, lastEventID)
	return conn, err
}

// readHeaders returns the body to read on from if the answer is a 200, and otherwise the whole answer.
func readHeaders(conn net.Conn) (answer, *bufio.Scanner, error) {
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // closing it would read a stream to its end
	if err != nil {
		return answer{}, nil, err
	}
	if reply.StatusCode != http.StatusOK {
		refusal, err := readAnswer(reply)
		return refusal, nil, err
	}
	return answer{code: reply.StatusCode}, bufio.NewScanner(reply.Body), nil
}

// unsentBytes returns what the kernel holds for each open connection of the server at that address, by the client's port.
func unsentBytes(server string) (map[int]int, error) {
	addr, err := net.ResolveTCPAddr("tcp", server)
	if err != nil {
		return nil, err
	}
	table, err := os.ReadFile("/proc/net/tcp")
	if err != nil {
		return nil, err
	}
	hex := func(text string) int {
		n, _ := strconv.ParseInt(text, 16, 64) // the heading counts as 0
		return int(n)
	}
	const established = "01"
	unsent := map[int]int{}
	for line := range strings.Lines(string(table)) {
		// "7: 0100007F:1F90 0100007F:C350 01 00001000:00000000 …" has the two ends, the state and the two queues.
		cells := strings.Fields(strings.ReplaceAll(line, ":", " "))
		if len(cells) > 6 && hex(cells[2]) == addr.Port && cells[5] == established {
			unsent[hex(cells[4])] = hex(cells[6])
		}
	}
	return unsent, nil
}
