package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/eep-stream/eep-stream/internal/testbed"
)

// usage is what Linux says that some processes have used since they started.
type usage struct {
	cpu       time.Duration // user and system
	peakBytes int64         // resident
	readBytes int64         // from sockets and files
}

func readUsage(processes []*testbed.Process) (usage, error) {
	var sum usage
	for _, process := range processes {
		// The process's CPU clock, numbered as clock_getcpuclockid does, is exact where /proc counts ticks.
		var clock unix.Timespec
		if err := unix.ClockGettime(int32(^process.PID()<<3|2), &clock); err != nil {
			return usage{}, fmt.Errorf("reading the CPU clock of process %d, which needs Linux: %w", process.PID(), err)
		}
		peakKiB, err := procNumber(process.PID(), "status", "VmHWM:")
		if err != nil {
			return usage{}, err
		}
		read, err := procNumber(process.PID(), "io", "rchar:")
		if err != nil {
			return usage{}, err
		}
		sum.cpu += time.Duration(clock.Nano())
		sum.peakBytes += peakKiB << 10
		sum.readBytes += read
	}
	return sum, nil
}

func procNumber(pid int, file, label string) (int64, error) {
	path := fmt.Sprintf("/proc/%d/%s", pid, file)
	value, err := labelled(path, label)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(strings.TrimSuffix(value, " kB"), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("reading %s: %w", path, err)
	}
	return n, nil
}

// labelled returns the rest of the file's first line that starts with the label.
func labelled(path, label string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, label); ok {
			return strings.Trim(value, " \t\n:"), nil
		}
	}
	return "", fmt.Errorf("%s has no line %q", path, label)
}
