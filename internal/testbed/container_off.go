//go:build !containers

package testbed

import (
	"context"
	"errors"
)

// The tag keeps Docker's client libraries out of the builds that have no use for them.
func startContainer(context.Context) (*Broker, error) {
	return nil, errors.New("container: built without -tags containers")
}
