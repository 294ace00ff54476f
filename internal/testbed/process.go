package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Process is a child whose output is kept. On Linux it dies with this process.
type Process struct {
	cmd    *exec.Cmd
	output transcript
	exited chan struct{}
	err    error // readable once exited is closed
}

// StartProcess starts cmd. Its standard output and error are kept, beside going where cmd sends them.
func StartProcess(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = p.output.beside(cmd.Stdout), p.output.beside(cmd.Stderr)
	cmd.SysProcAttr = dieWithParent()
	started := make(chan error)
	go func() {
		// The kernel watches the thread that forked, not the process: keep that thread until the child is gone.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", cmd.Path, err)
	}
	return p, nil
}

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the end, and returns nil for exit status 0.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.exited:
		return p.err
	case <-ctx.Done():
		return fmt.Errorf("%s still runs: %w", p.name(), ctx.Err())
	}
}

// ExitCode waits for the end and returns the exit status, or -1 after a signal.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Await polls like the function Await, but gives up when the process ends. Its error shows the latest output.
func (p *Process) Await(ctx context.Context, timeout time.Duration, check func() error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	err := Await(ctx, timeout, func() error {
		if p.Exited() {
			cancel(fmt.Errorf("%s ended (%s)", p.name(), p.cmd.ProcessState))
		}
		return check()
	})
	if err != nil {
		return fmt.Errorf("%w\n%s", err, p.Tail(40))
	}
	return nil
}

// Stop sends SIGTERM and returns nil if the process then exits with status 0 in time. Otherwise it is killed.
func (p *Process) Stop(timeout time.Duration) error {
	p.Signal(syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	err := p.Wait(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		p.KillWithStacks()
	}
	if err != nil {
		return fmt.Errorf("stopping %s within %s: %w", p.name(), timeout, err)
	}
	return nil
}

// Kill ends the process as a crash would, and waits for that.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// KillWithStacks lets the process print its goroutines or threads before it is killed.
func (p *Process) KillWithStacks() {
	p.Signal(syscall.SIGQUIT)
	select {
	case <-p.exited:
	case <-time.After(3 * time.Second):
		p.Kill()
	}
}

// Freeze suspends the process, as a long pause of its machine would, until Thaw.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen process go on.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Output is all that the process has written so far.
func (p *Process) Output() string { return p.output.String() }

// Tail is the last lines of Output.
func (p *Process) Tail(lines int) string {
	all := strings.Split(strings.TrimRight(p.Output(), "\n"), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

func (p *Process) name() string {
	return fmt.Sprintf("%s (pid %d)", filepath.Base(p.cmd.Path), p.PID())
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(b)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func (t *transcript) beside(w io.Writer) io.Writer {
	if w == nil {
		return t
	}
	return io.MultiWriter(w, t)
}
