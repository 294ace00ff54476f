package httpwire

import (
	"context"
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"golang.org/x/net/proxy"
)

// ProxyStatus is the status with which the proxy refused CONNECT.
type ProxyStatus int

func (s ProxyStatus) Error() string { return "the proxy answered HTTP " + strconv.Itoa(int(s)) }

// ProxyError is a failure to reach the proxy itself.
type ProxyError struct{ Err error }

func (e *ProxyError) Error() string { return "connecting to the proxy: " + e.Err.Error() }
func (e *ProxyError) Unwrap() error { return e.Err }

func speaksSOCKS(u *url.URL) bool { return u.Scheme == "socks5" || u.Scheme == "socks5h" }

// forwards reports whether requests to an origin are addressed to the proxy, rather than sent through a tunnel.
func (c *Client) forwards(to Origin) bool {
	return c.Proxy != nil && !to.secure && !speaksSOCKS(c.Proxy)
}

// SendsProxyCredentials reports whether they are in the head of each request to an origin.
func (c *Client) SendsProxyCredentials(to Origin) bool { return c.forwards(to) && c.Proxy.User != nil }

func proxyOrigin(u url.URL) (Origin, error) {
	if speaksSOCKS(&u) {
		if u.Scheme = "http"; u.Port() == "" {
			u.Host = net.JoinHostPort(u.Hostname(), "1080")
		}
	}
	return OriginOf(&u)
}

func (c *Client) connectByProxy(ctx context.Context, to Origin, resume bool) (*conn, error) {
	first, err := proxyOrigin(*c.Proxy)
	if err != nil {
		return nil, &ProxyError{err}
	}
	s, stream, err := c.open(ctx, first, !to.secure, resume)
	if err != nil {
		return nil, &ProxyError{err}
	}
	stop := context.AfterFunc(ctx, func() { _ = s.Close() })
	switch {
	case speaksSOCKS(c.Proxy):
		err = c.tunnelBySOCKS(stream, to)
	case to.secure:
		err = c.tunnelByHTTP(stream, to)
	}
	if err == nil && to.secure {
		stream, err = c.handshake(ctx, s, stream, to, resume)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return newConn(to, s, stream), nil
}

func (c *Client) tunnelByHTTP(stream net.Conn, to Origin) error {
	head := []byte("CONNECT " + to.address + " HTTP/1.1\r\nHost: " + to.address + "\r\n")
	if _, err := stream.Write(append(c.appendProxyCredentials(head), "\r\n"...)); err != nil {
		return err
	}
	// Nothing of the tunnel is lost in this reader's buffer, since in TLS the client speaks first.
	var replies replyReader
	replies.init(stream)
	reply, err := replies.readHead()
	if err == nil && reply.StatusCode != http.StatusOK {
		return ProxyStatus(reply.StatusCode)
	}
	return err
}

func (c *Client) appendProxyCredentials(head []byte) []byte {
	if c.Proxy.User == nil {
		return head
	}
	password, _ := c.Proxy.User.Password()
	head = append(head, "Proxy-Authorization: Basic "...)
	return append(base64.StdEncoding.AppendEncode(head, []byte(c.Proxy.User.Username()+":"+password)), "\r\n"...)
}

func (c *Client) tunnelBySOCKS(stream net.Conn, to Origin) error {
	dialer, err := proxy.FromURL(c.Proxy, alreadyDialled{stream})
	if err == nil {
		_, err = dialer.Dial("tcp", to.address)
	}
	return err
}

// alreadyDialled hands the SOCKS library our own connection to the proxy.
type alreadyDialled struct{ conn net.Conn }

func (d alreadyDialled) Dial(string, string) (net.Conn, error) { return d.conn, nil }
