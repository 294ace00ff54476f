//go:build !unix

package cli

import "io"

// readerHasLeft cannot be known here before the next write.
func readerHasLeft(io.Writer) bool { return false }
