package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
)

// defaultWait outlasts the handover after a processor's crash, at the default session timeout.
const defaultWait = 30 * time.Second

// manageFlags are those of every command that reads the subscriptions.
type manageFlags struct {
	*connection
	asJSON bool
	wait   time.Duration
}

func addManageFlags(cmd *cobra.Command) *manageFlags {
	f := &manageFlags{connection: addConnectionFlags(cmd)}
	f.sealKeys.addFlag(cmd)
	addJSONFlag(cmd, &f.asJSON)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return f
}

func (f *manageFlags) addWait(cmd *cobra.Command, usage string) *manageFlags {
	cmd.Flags().DurationVar(&f.wait, "wait", defaultWait, usage)
	return f
}

// operator is the person at the command line: an admin, with the flags that say how to report.
type operator struct {
	manage.Caller
	*manageFlags
	cmd *cobra.Command
}

// withOperator loads the subscriptions and calls work. If Kafka stops serving them, work's context ends.
func (f *manageFlags) withOperator(cmd *cobra.Command, work func(context.Context, operator) error) error {
	return f.asAdmin(cmd, func(ctx context.Context, caller manage.Caller) error {
		loading := startProgress(cmd, "reading the subscriptions", 0)
		err := caller.Load(ctx)
		loading.stop()
		if err != nil {
			return err
		}
		err = work(ctx, operator{caller, f, cmd})
		missing, isMissing := errors.AsType[manage.NotFoundError](err)
		if !isMissing {
			return err
		}
		if nearest := caller.Nearest(ctx, missing.ID); nearest != "" {
			return fmt.Errorf("%w: did you mean %q?", err, nearest)
		}
		return fmt.Errorf("%w: `eep-stream subscriptions list` shows those there are", err)
	})
}

// asAdmin connects and calls work. A command's rights are those of its Kafka user, so it has an admin's grants.
func (c *connection) asAdmin(cmd *cobra.Command, work func(context.Context, manage.Caller) error) error {
	s, err := c.connect(cmd)
	if err != nil {
		return err
	}
	defer s.Close()
	caller := manage.New(s).WithGates(c.gates).As(manage.Admin())
	return s.Do(cmd.Context(), func(ctx context.Context) error { return work(ctx, caller) })
}
