//go:build !unix

package webhook

func fileLimit() int { return noFileLimit }
