package httpwire

import (
	"context"
	"net/netip"
)

// shedOnShortage is how many idle connections are closed when the system refuses a new one. It is more than
// one, since the rest of the process needs files too.
const shedOnShortage = 8

// dial opens a socket within MaxFiles, closing the connections that have been idle longest to make room.
func (c *Client) dial(ctx context.Context, server Origin, plain bool) (*socket, error) {
	needed := int64(1)
	if _, err := netip.ParseAddrPort(server.address); err != nil {
		needed = 2 // a name is looked up, and then dialled, for IPv4 and IPv6 side by side
	}
	c.files.Add(needed)
	defer c.files.Add(-needed)
	for c.MaxFiles > 0 && c.files.Load() > int64(c.MaxFiles) {
		if !c.idle.closeOldest() {
			return nil, shortOfFiles
		}
	}

	dialled, err := c.Dial(ctx, server.address, plain)
	if err == nil {
		c.files.Add(1)
		return &socket{Conn: dialled, direct: descriptorOf(dialled), files: &c.files}, nil
	}
	shortage := shortageBehind(err)
	if shortage == nil {
		return nil, err
	}
	if shortage != shortOfAddresses { // those are counted for each server, so other servers' connections free none
		for range shedOnShortage {
			c.idle.closeOldest()
		}
	}
	return nil, shortage
}
