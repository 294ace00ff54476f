package httpwire

import (
	"context"
	"net"
	"net/netip"
)

const (
	// shedOnShortage is how many idle connections are closed when the system refuses a new one. It is more than
	// one, since the rest of the process needs files too.
	shedOnShortage = 8
	// Second files may be one in so many of MaxFiles. Else hosts that never accept could take the others' files.
	filesPerSecondFile = 12
)

// DialMode says how to make a connection.
type DialMode struct {
	// Plain says that the request's URL is http://.
	Plain bool
	// OneFile forbids looking up and dialling IPv4 and IPv6 side by side, which takes two.
	OneFile bool
}

// dial opens a socket within MaxFiles, closing the connections that have been idle longest to make room.
func (c *Client) dial(ctx context.Context, server Origin, plain bool) (*socket, error) {
	mode := DialMode{Plain: plain}
	if _, err := netip.ParseAddrPort(server.address); err != nil {
		if mode.OneFile = !c.takeSecondFile(); !mode.OneFile {
			defer c.returnSecondFile()
		}
	}
	c.files.Add(1)
	dialled, err := c.dialWithinLimit(ctx, server, mode)
	if err != nil {
		c.files.Add(-1)
		return nil, err
	}
	return &socket{Conn: dialled, direct: descriptorOf(dialled), files: &c.files}, nil
}

func (c *Client) takeSecondFile() bool {
	if taken := c.secondFiles.Add(1); c.MaxFiles > 0 && taken > int64(c.MaxFiles/filesPerSecondFile) {
		c.secondFiles.Add(-1)
		return false
	}
	c.files.Add(1)
	return true
}

func (c *Client) returnSecondFile() {
	c.files.Add(-1)
	c.secondFiles.Add(-1)
}

func (c *Client) dialWithinLimit(ctx context.Context, server Origin, mode DialMode) (net.Conn, error) {
	for c.MaxFiles > 0 && c.files.Load() > int64(c.MaxFiles) {
		if !c.idle.closeOldest() {
			return nil, shortOfFiles
		}
	}
	dialled, err := c.Dial(ctx, server.address, mode)
	if err == nil {
		return dialled, nil
	}
	shortage := shortageBehind(err, hasSourceFor)
	if shortage == nil {
		return nil, err
	}
	if shortage != shortOfPorts { // those are counted for each server, so other servers' connections free none
		for range shedOnShortage {
			c.idle.closeOldest()
		}
	}
	return nil, shortage
}
