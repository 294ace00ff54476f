package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/kafka/kafkaconn"
	"github.com/eep-stream/eep-stream/internal/kafka/logio"
	"github.com/eep-stream/eep-stream/internal/registry"
	"github.com/eep-stream/eep-stream/internal/text/suggest"
	"github.com/eep-stream/eep-stream/state"
)

// defaultWait outlasts the handover after a processor's crash, at the default session timeout.
const defaultWait = 30 * time.Second

func newSubscriptionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "subscriptions",
		Short: "Create, inspect and change subscriptions",
		Example: `  eep-stream subscriptions apply orders.yaml
  eep-stream subscriptions show orders`,
	}
	cmd.AddCommand(
		newSubscriptionsApplyCommand(), newSubscriptionsListCommand(), newSubscriptionsShowCommand(),
		newSubscriptionsPauseCommand(), newSubscriptionsResumeCommand(), newSubscriptionsSeekCommand(),
		newSubscriptionsTestCommand(), newSubscriptionsLogCommand(), newSubscriptionsDeleteCommand(),
	)
	return cmd
}

// registryFlags are those of every command that reads the subscriptions.
type registryFlags struct {
	*connection
	asJSON bool
	wait   time.Duration
}

func addRegistryFlags(cmd *cobra.Command) *registryFlags {
	f := &registryFlags{connection: addConnectionFlags(cmd)}
	addJSONFlag(cmd, &f.asJSON)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return f
}

func (f *registryFlags) addWait(cmd *cobra.Command, usage string) *registryFlags {
	cmd.Flags().DurationVar(&f.wait, "wait", defaultWait, usage)
	return f
}

// loadedRegistry is the subscriptions as of the command's start, and kept up to date.
type loadedRegistry struct {
	*registry.Registry
	*registryFlags
	cmd     *cobra.Command
	cluster cluster
	log     *slog.Logger
}

// withRegistry loads the subscriptions and calls work. If Kafka stops serving them, work's context ends.
func (f *registryFlags) withRegistry(cmd *cobra.Command, work func(context.Context, loadedRegistry) error) error {
	kafka, err := f.connect(cmd.Context())
	if err != nil {
		return err
	}
	defer kafka.client.Close()
	for _, topic := range []string{kafka.names.Subscriptions, kafka.names.Status} {
		// A follower would wait for a missing topic to appear.
		if _, err := logio.Describe(cmd.Context(), kafka.client, logio.Topic{Name: topic}); err != nil {
			return kafkaconn.Explain(err, "reading the subscriptions")
		}
	}
	r := loadedRegistry{registryFlags: f, cmd: cmd, cluster: kafka, log: warningsOf(cmd)}
	if r.Registry, err = registry.New(kafka.opts, kafka.names, r.log); err != nil {
		return err
	}
	defer r.Close()

	ctx, stop := context.WithCancelCause(cmd.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		stop(r.Follow(ctx))
	}()
	defer func() { stop(nil); <-stopped }()

	loading := startProgress(cmd, "reading the subscriptions", 0)
	err = r.Sync(ctx)
	loading.stop()
	if err == nil {
		err = work(ctx, r)
	}
	if errors.Is(err, context.Canceled) && cmd.Context().Err() == nil {
		return context.Cause(ctx)
	}
	return err
}

// warningsOf returns a logger that tells of a Kafka outage on standard error.
func warningsOf(cmd *cobra.Command) *slog.Logger {
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func (r loadedRegistry) find(id string) (registry.Stored, error) {
	if s, exists := r.Get(id); exists {
		return s, nil
	}
	var ids []string
	for _, s := range r.Select(func(registry.Stored) bool { return true }) {
		ids = append(ids, s.ID)
	}
	if nearest := suggest.Nearest(id, ids); nearest != "" {
		return registry.Stored{}, fmt.Errorf("there is no subscription %q: did you mean %q?", id, nearest)
	}
	return registry.Stored{}, fmt.Errorf("there is no subscription %q: `eep-stream subscriptions list` shows those there are", id)
}

// requireActive is for a command that sends to the subscriber.
func (r loadedRegistry) requireActive(id string) error {
	s, err := r.find(id)
	// An update that is not answered yet is the processor's to wait for.
	if err == nil && s.Answered() && s.Current().Status != state.Active {
		err = fmt.Errorf("subscription %s is %s, and must be active: `eep-stream subscriptions show %s` says what to do", id, statusWords(s), id)
	}
	return err
}

// statusWords is a status for a table's cell.
func statusWords(s registry.Stored) string {
	switch status := s.Current(); {
	case !s.Answered():
		return "unanswered"
	case status.Reason != "":
		return fmt.Sprintf("%s (%s)", status.Status, status.Reason)
	case status.Status == state.Active && !status.FailingSince.IsZero():
		return "active (failing)"
	default:
		return string(status.Status)
	}
}

// originOf leaves out a URL's path and query, which may hold a credential.
func originOf(rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

// timeWords is empty for the zero time.
func timeWords(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// parseMoment reads an RFC 3339 time, or a duration that stands for so long before now.
func parseMoment(text string, now time.Time) (time.Time, bool) {
	span := strings.TrimSuffix(text, " ago")
	if ago, err := time.ParseDuration(span); err == nil && ago > 0 {
		return now.Add(-ago), true
	}
	if digits, inDays := strings.CutSuffix(span, "d"); inDays {
		days, err := strconv.ParseUint(digits, 10, 16)
		return now.UTC().AddDate(0, 0, -int(days)), err == nil && days > 0
	}
	return registry.ParseTime(text)
}

const momentForms = "a time with its zone such as 2026-01-31T12:00:00Z, or how long ago such as 90m or 2d"
