//go:build !unix

package processor

import "time"

// cpuTime is unknown here, so the processor never counts as busy. That costs a second reading of a
// large backlog, and delays nobody.
func cpuTime() time.Duration { return 0 }
