package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/internal/manage"
)

func newKeysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "Create, list and revoke API keys",
		Example: `  eep-stream keys create --owner acme --scope data.tenant_id=acme
  eep-stream keys list`,
	}
	cmd.AddCommand(newKeysCreateCommand(), newKeysListCommand(), newKeysRevokeCommand())
	return cmd
}

func newKeysListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the stored API keys",
		Long:    "List the keys of the keys topic that are not revoked, oldest first. Those of an --api-keys file are not among them.",
		Example: "  eep-stream keys list --owner acme",
		Args:    positional(),
	}
	flags := addManageFlags(cmd)
	owner := cmd.Flags().String("owner", "", "only those of this `owner`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.asAdmin(cmd, func(ctx context.Context, caller manage.Caller) error {
			keys, err := caller.ListKeys(ctx, *owner)
			switch {
			case err != nil:
				return err
			case flags.asJSON:
				return printJSON(cmd.OutOrStdout(), keys)
			case len(keys) == 0:
				cmd.PrintErrln("There are no such keys: `eep-stream keys create` makes one.")
				return nil
			}
			table := newTextTable(cmd.OutOrStdout(), "KEY ID", "OWNER", "STATUS", "CREATED", "EXPIRES", "GRANTS")
			for _, k := range keys {
				table.row(k.ID, k.Owner, k.Status, timeWords(k.CreatedAt), timeWords(k.ExpiresAt), grantWords(k))
			}
			return table.flush()
		})
	}
	return cmd
}

func grantWords(k manage.KeyView) string {
	if k.Admin {
		return "admin"
	}
	var parts []string
	if k.CopiedFrom != "" {
		parts = append(parts, "portal link from "+k.CopiedFrom)
	}
	if k.Scope != nil {
		parts = append(parts, "scope "+k.Scope.Describe())
	}
	if len(k.Sources) > 0 {
		parts = append(parts, "sources "+strings.Join(k.Sources, ","))
	}
	if len(k.Tiers) > 0 {
		parts = append(parts, "tiers "+strings.Join(k.Tiers, ","))
	}
	if k.SkipIntent {
		parts = append(parts, "may skip the challenge")
	}
	return strings.Join(parts, "; ")
}

func newKeysRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke KEY_ID",
		Short: "Revoke a stored API key",
		Long: `Revoke a key and its portal links, on every processor within 2 seconds. Its owner's subscriptions go on receiving
events, unless --subscriptions pauses or deletes them: all of them, whichever key made them.`,
		Example: "  eep-stream keys revoke key_3f9a1c0b7d2e4a6c8b5d0e1f --subscriptions pause",
		Args:    positional("KEY_ID"),
	}
	flags, subscriptions := addManageFlags(cmd), manage.KeepSubscriptions
	addChoiceFlag(cmd, &subscriptions, "subscriptions", "what to do with the owner's subscriptions",
		manage.KeepSubscriptions, manage.PauseSubscriptions, manage.DeleteSubscriptions)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.asAdmin(cmd, func(ctx context.Context, caller manage.Caller) error {
			done, err := caller.RevokeKey(ctx, strings.TrimSpace(args[0]), subscriptions)
			if err != nil {
				return err
			} else if flags.asJSON {
				return printJSON(cmd.OutOrStdout(), done)
			}
			outcome := map[string]string{
				manage.KeepSubscriptions:   "kept",
				manage.PauseSubscriptions:  fmt.Sprintf("%d paused", done.Changed),
				manage.DeleteSubscriptions: fmt.Sprintf("%d deleted", done.Changed),
			}
			table := newTextTable(cmd.OutOrStdout())
			table.row("revoked", done.ID)
			table.row("owner", done.Owner)
			table.row("subscriptions", outcome[subscriptions])
			table.row("other keys", fmt.Sprintf("%d active", done.OtherKeys))
			return table.flush()
		})
	}
	return cmd
}
