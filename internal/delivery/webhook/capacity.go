package webhook

import "time"

const (
	// A quarter of the files, within these bounds, is left to Kafka, the listeners and their callers.
	minReservedFiles, maxReservedFiles = 64, 1024
	// noFileLimit stands in where the system has none, or does not say.
	noFileLimit = 1 << 29

	minShortagePause, maxShortagePause = 10 * time.Millisecond, time.Second
)

// Capacity is how the limit on open files is divided.
type Capacity struct {
	FileLimit int
	// Requests is the most deliveries that should be open at once.
	Requests int

	challenges int
	// files bounds all connections. Idle ones have whatever the requests and challenges do not use.
	files int
}

func capacityFor(fileLimit int) Capacity {
	files := max(fileLimit-min(max(fileLimit/4, minReservedFiles), maxReservedFiles), 4)
	// The twelfth that remains is for the second files of connections being made.
	return Capacity{FileLimit: fileLimit, Requests: files * 2 / 3, challenges: files / 4, files: files}
}

// FileLimitFor returns a limit on open files that allows that many requests.
func FileLimitFor(requests int) int {
	files := (requests*3 + 1) / 2
	return files + min(max((files+2)/3, minReservedFiles), maxReservedFiles)
}

// ShortagePause is how long to wait before the next try, when a shortage has lasted that long.
func ShortagePause(lasted time.Duration) time.Duration {
	return min(max(lasted, minShortagePause), maxShortagePause)
}
