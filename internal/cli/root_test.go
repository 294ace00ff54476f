package cli

import (
	"bytes"
	"context"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

// transcript is output that a test may read while the command still writes it.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// invocation is one run of Execute.
type invocation struct {
	t              *testing.T
	args           []string
	stdout, stderr transcript
	interrupt      context.CancelFunc
	ended          chan struct{}
	status         int
}

func launch(t *testing.T, stdin string, args ...string) *invocation {
	ctx, cancel := context.WithCancel(t.Context())
	in := &invocation{t: t, args: args, interrupt: cancel, ended: make(chan struct{})}
	go func() {
		defer close(in.ended)
		in.status = Execute(ctx, args, strings.NewReader(stdin), &in.stdout, &in.stderr)
	}()
	t.Cleanup(func() { <-in.ended })
	return in
}

// exits waits for the end, and wants this status and these words on standard error.
func (in *invocation) exits(status int, words ...string) *invocation {
	in.t.Helper()
	select {
	case <-in.ended:
	case <-time.After(time.Minute):
		in.t.Fatalf("%q is still running:\n%s", in.args, &in.stderr)
	}
	if in.status != status {
		in.t.Errorf("%q exited %d, want %d:\n%s", in.args, in.status, status, &in.stderr)
	}
	for _, word := range words {
		if !strings.Contains(in.stderr.String(), word) {
			in.t.Errorf("%q did not say %q:\n%s", in.args, word, &in.stderr)
		}
	}
	return in
}

func (in *invocation) prints(want string) {
	in.t.Helper()
	if got := in.stdout.String(); got != want {
		in.t.Errorf("%q printed:\n%s\nwant:\n%s", in.args, got, want)
	}
}

// says waits for the pattern on either stream, and returns its last group.
func (in *invocation) says(pattern string) string {
	in.t.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline, over := time.After(time.Minute), false; ; {
		output := in.stdout.String() + in.stderr.String()
		if groups := wanted.FindStringSubmatch(output); groups != nil {
			return groups[len(groups)-1]
		}
		if over {
			in.t.Fatalf("%q never said %s:\n%s", in.args, pattern, output)
		}
		select {
		case <-in.ended:
			over = true
		case <-deadline:
			over = true
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (in *invocation) stopsCleanly() {
	in.t.Helper()
	in.interrupt()
	in.exits(0)
}

func saved(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// vacatedAddress is one that this test has just stopped listening on.
func vacatedAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func everyCommand(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, everyCommand(child)...)
	}
	return all
}

func TestWrongUsageExits2AndNamesTheFix(t *testing.T) {
	run := "run --admin-listen 127.0.0.1:0 --brokers " + vacatedAddress(t)
	for line, words := range map[string]string{
		"":                                    "missing command",
		"publsh --brokers x":                  `did you mean "publish"?`,
		"topics":                              "adopt, apply, check",
		"topics aply":                         `did you mean "apply"?`,
		"completion":                          "bash",
		"match":                               "missing argument SUBSCRIPTION",
		"match a b c":                         `unexpected argument "c"`,
		"match -":                             "both come from standard input",
		"run":                                 "EEP_BROKERS",
		"run --broker x":                      "did you mean --brokers?",
		"run -brokers=x":                      "did you mean --brokers?",
		"run --brokers kafka://x:1":           "no scheme",
		"run --brokers x:port":                "not HOST:PORT",
		"listen --reply 99":                   "200 to 599",
		"listen --listen 8000":                "HOST:PORT",
		run + " --verify-intent false":        "--flag=false",
		run + " --max-buffer-bytes 12parsecs": "256MiB",
		run + " --retry-schedule 5":           "5s,30s",
		run + " --allow-network intranet":     "10.0.0.0/8",
		run + " --delivery-log some":          "all, failures, off",
		run + " --proxy proxy:3128":           "--proxy must be",
		run + " --topic-prefix a/b":           "not a Kafka topic name",
		run + " --kafka-sasl plain":           "--kafka-sasl-user",
		run + " --kafka-tls-key k":            "--kafka-tls-cert",
		run + " --max-requests 0":             "requests",
	} {
		launch(t, "", strings.Fields(line)...).exits(exitUsage, words, "--help").prints("")
	}
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	for _, cmd := range everyCommand(newRootCommand()) {
		path := strings.Fields(cmd.CommandPath())[1:]
		help := launch(t, "", append(path, "--help")...).exits(0).stdout.String()
		if _, examples, _ := strings.Cut(help, "Examples:"); !strings.Contains(examples, cmd.CommandPath()) || cmd.Short == "" {
			t.Errorf("%s has no summary or no example:\n%s", cmd.CommandPath(), help)
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	t.Setenv("EEP_VERSION", "0.1")
	launch(t, "", "--version").exits(0).says(`^eep-stream \S+\n$`)
	launch(t, "", "completion", "bash").exits(0).says(`__start_eep-stream`)
	launch(t, "", "__complete", "run", "--kafka-sasl", "").exits(0).says(`scram-sha-512`)
}

func TestAFlagComesFromTheEnvironmentUnlessGiven(t *testing.T) {
	fromEnvironment, fromFlag := vacatedAddress(t), vacatedAddress(t)
	t.Setenv("EEP_BROKERS", fromEnvironment)
	launch(t, "", "topics", "check").exits(exitFailure, fromEnvironment, "nothing listens")
	if in := launch(t, "", "topics", "check", "--brokers", fromFlag).exits(exitFailure, fromFlag); fromFlag != fromEnvironment &&
		strings.Contains(in.stderr.String(), fromEnvironment) {
		t.Errorf("the variable was used beside the flag: %s", &in.stderr)
	}
	t.Setenv("EEP_KAFKA_TLS", "perhaps")
	launch(t, "", "topics", "check").exits(exitUsage, "EEP_KAFKA_TLS")
}

func TestPasswordsAreNeverShown(t *testing.T) {
	const password = "hunter2"
	t.Setenv("EEP_KAFKA_SASL_PASSWORD", password)
	t.Setenv("EEP_BROKERS", vacatedAddress(t))
	const login = " --kafka-sasl plain --kafka-sasl-user eep"
	for line, status := range map[string]int{
		"run --help":                           0,
		"run":                                  exitUsage,
		"run -kafka-sasl-password=" + password: exitUsage,
		"run --brokers eep:" + password + "@kafka:9092":      exitUsage,
		"run --proxy http://eep:" + password + "@:x" + login: exitUsage,
		"topics check" + login:                               exitFailure,
	} {
		in := launch(t, "", strings.Fields(line)...).exits(status)
		if output := in.stdout.String() + in.stderr.String(); strings.Contains(output, password) {
			t.Errorf("%s shows the password:\n%s", line, output)
		}
	}
}
