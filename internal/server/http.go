package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

// Serve serves a plain handler until ctx ends, and then gives open requests a second to finish.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	return serveUntil(ctx, listener, &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}, time.Second)
}

// serveUntil serves until ctx ends, and then gives open requests the length of grace to finish.
func serveUntil(ctx context.Context, listener net.Listener, web *http.Server, grace time.Duration) error {
	defer web.Close()
	ended := make(chan error, 1)
	go func() { ended <- web.Serve(listener) }()
	select {
	case err := <-ended:
		return fmt.Errorf("serving HTTP on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	_ = web.Shutdown(stopping) // Close cuts what is left
	<-ended
	return nil
}
