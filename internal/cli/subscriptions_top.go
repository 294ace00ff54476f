package cli

import "github.com/spf13/cobra"

func newSubscriptionsTopCommand() *cobra.Command { return &cobra.Command{Use: "top", Hidden: true} }
