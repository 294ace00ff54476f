//go:build !amd64 || purego

package signature

func newPair(_, _ []byte) macs { return nil }
