//go:build unix

package webhook

import "syscall"

// fileLimit returns the soft limit, which Go has raised to about the hard one.
func fileLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return noFileLimit
	}
	return int(min(limit.Cur, noFileLimit))
}
