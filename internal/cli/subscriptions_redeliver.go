package cli

import "github.com/spf13/cobra"

func newSubscriptionsRedeliverCommand() *cobra.Command {
	return &cobra.Command{Use: "redeliver", Hidden: true}
}
