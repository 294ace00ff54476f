package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/state"
)

type keysCreateCommand struct {
	flags          *manageFlags
	fields         manage.KeyFields
	scopes, limits []string
	expires        string
}

func newKeysCreateCommand() *cobra.Command {
	var k keysCreateCommand
	cmd := &cobra.Command{
		Use:   "create --owner NAME {--scope PATH=VALUE | --source SOURCE | --admin}",
		Short: "Create an API key",
		Long: `Create a key for the HTTP API, and print it this once: Kafka holds only its hash.
Where customers share a source, only a scope keeps their events apart.`,
		Example: `  eep-stream keys create --owner acme --scope data.tenant_id=acme
  eep-stream keys create --owner partner --source 'did:web:example.com:u:*' --expires 90d --limit subscriptions=10
  eep-stream keys create --owner ops --admin --json`,
		Args: positional(),
		RunE: k.run,
	}
	k.flags = addManageFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&k.fields.Owner, "owner", "", "the `name` under which the key's subscriptions are kept")
	flags.StringArrayVar(&k.scopes, "scope", nil, "only events with this `PATH=VALUE` (repeatable: all must hold)")
	flags.StringSliceVar(&k.fields.Sources, "source", nil, "a `source` that it may subscribe to, exact or ending in * (repeatable)")
	flags.BoolVar(&k.fields.Admin, "admin", false, "let it manage every subscription and key")
	flags.StringSliceVar(&k.fields.Tiers, "tier", nil, "a `tier` that it may use beside the default one (repeatable)")
	flags.StringVar(&k.expires, "expires", "", "`when` it ends: after a duration such as 12h or 90d, or at a time")
	flags.BoolVar(&k.fields.SkipIntent, "skip-intent", false, "let it set verify_intent: false")
	flags.StringSliceVar(&k.limits, "limit", nil, "a limit in place of its default, as `NAME=N`; 0 is none (repeatable)")
	return cmd
}

func (k *keysCreateCommand) run(cmd *cobra.Command, _ []string) error {
	// A script's unset variable must not make a key that lasts for ever, or that has every source.
	if cmd.Flags().Changed("expires") && k.expires == "" {
		return usageErrorf("--expires is empty: give a duration or a time, or leave it out")
	} else if cmd.Flags().Changed("source") && len(k.fields.Sources) == 0 {
		return usageErrorf("--source is empty: give a source, or leave it out")
	}
	request, err := k.request(time.Now())
	if err != nil {
		return err
	}
	return k.flags.withOperator(cmd, func(ctx context.Context, op operator) error {
		// A duration counts from now, however long the subscriptions took to load.
		if request.ExpiresAt, err = parseExpiry(k.expires, time.Now()); err != nil {
			return err
		}
		created, err := op.CreateKey(ctx, request)
		if err != nil {
			return err
		}
		if created.Unscoped > 0 {
			cmd.PrintErrf("warning: %d of the subscriptions of %s lack this scope, and are not narrowed: give them the scope or delete them\n",
				created.Unscoped, printable(created.Owner))
		}
		if op.asJSON {
			return printJSON(cmd.OutOrStdout(), created)
		}
		table := newTextTable(cmd.OutOrStdout())
		table.row("key", created.Token)
		table.row("key id", created.ID)
		table.row("owner", created.Owner)
		table.row("grants", grantWords(created.KeyView))
		table.row("expires", cmp.Or(timeWords(created.ExpiresAt), "never"))
		defer cmd.PrintErrln("Copy the key now: it cannot be shown again.")
		return table.flush()
	})
}

var keyFlags = map[string]string{"owner": "--owner", "scope": "--scope", "sources": "--source", "tiers": "--tier", "limits": "--limit"}

func (k *keysCreateCommand) request(now time.Time) (request manage.KeyRequest, err error) {
	request.KeyFields = k.fields
	if len(k.scopes) == 0 && len(k.fields.Sources) == 0 && !k.fields.Admin {
		return request, usageErrorf("say what the key may receive: give --scope PATH=VALUE, --source SOURCE or --admin")
	}
	if request.Scope, err = parseScope(k.scopes); err != nil {
		return request, err
	}
	for _, text := range k.limits {
		if err := setLimit(&request.KeyFields, text); err != nil {
			return request, err
		}
	}
	if request.ExpiresAt, err = parseExpiry(k.expires, now); err != nil {
		return request, err
	}
	if problem, is := errors.AsType[*state.Problem](request.Check()); is {
		return request, usageErrorf("%s: %s", keyFlags[strings.Split(problem.Pointer, "/")[1]], problem.Detail)
	}
	return request, nil
}

// parseScope returns nil for no flags.
func parseScope(flags []string) (*filter.Filter, error) {
	if len(flags) == 0 {
		return nil, nil
	}
	scope, given := &filter.Filter{Match: "all"}, make(map[string]string)
	for _, text := range flags {
		path, value, _ := strings.Cut(text, "=")
		path, value = strings.TrimSpace(path), strings.TrimSpace(value)
		switch earlier, repeated := given[path]; {
		case path == "" || value == "":
			return nil, usageErrorf("--scope %q: write PATH=VALUE, such as data.tenant_id=acme", text)
		case strings.ContainsAny(path[len(path)-1:], "!<>~") || value[0] == '=':
			return nil, usageErrorf("--scope %q: the flag only takes PATH=VALUE; POST /eep/keys takes any filter", text)
		case repeated && earlier != value && !strings.Contains(path, "*"):
			return nil, usageErrorf("--scope: all must hold, and no event has two values at %s; for either one, POST /eep/keys takes a filter with \"in\"", path)
		case !repeated || earlier != value:
			given[path] = value
			scope.Conditions = append(scope.Conditions, equalTo(path, value))
		}
	}
	return scope, nil
}

// equalTo matches a number, true and false both bare and as text, since producers write them either way.
// A value in double quotes is only text.
func equalTo(path, value string) filter.Condition {
	if value[0] == '"' && json.Valid([]byte(value)) {
		return filter.Condition{Path: path, Op: "eq", Value: json.RawMessage(value)}
	}
	text, _ := json.Marshal(value) // any string can be encoded
	if value == "true" || value == "false" || isExactNumber(value) {
		return filter.Condition{Path: path, Op: "in", Value: json.RawMessage("[" + value + "," + string(text) + "]")}
	}
	return filter.Condition{Path: path, Op: "eq", Value: text}
}

var decimalForm = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?$`)

// isExactNumber leaves out what would match another customer's number: an id such as 12e4, and one too long to compare exactly.
func isExactNumber(text string) bool {
	const exactDigits = 15
	_, notSigned := strconv.ParseInt(text, 10, 64)
	_, notUnsigned := strconv.ParseUint(text, 10, 64)
	return decimalForm.MatchString(text) && (notSigned == nil || notUnsigned == nil || len(text) <= exactDigits+1)
}

func setLimit(fields *manage.KeyFields, text string) error {
	name, value, _ := strings.Cut(text, "=")
	var names []string
	for _, limit := range fields.Limits.All() {
		if names = append(names, limit.Name); limit.Name != strings.TrimSpace(name) {
			continue
		}
		n, err := strconv.Atoi(strings.TrimSpace(value))
		if err != nil && strings.HasSuffix(limit.Name, "_bytes") {
			err = byteSize[int]{&n}.Set(value)
		}
		if err != nil || n < 0 || float64(n) > 1e15 {
			return usageErrorf("--limit %q: write a whole number, as in %s=100; 0 is no limit", text, limit.Name)
		}
		*limit.Value = new(manage.KeyCount(n))
		return nil
	}
	return usageErrorf("--limit %q: write NAME=N, with one of %s", text, strings.Join(names, ", "))
}

// parseExpiry returns the zero time for no text.
func parseExpiry(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	at, ok := manage.ParseTime(text)
	if life, err := time.ParseDuration(text); err == nil {
		at, ok = now.Add(life), true
	} else if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(digits, 10, 16)
		at, ok = now.UTC().AddDate(0, 0, int(days)), err == nil
	}
	switch {
	case !ok:
		return at, usageErrorf("--expires %q: write a duration such as 12h or 90d, or a time with its zone such as 2030-01-31T12:00:00Z", text)
	case !at.After(now) || at.Sub(now) > manage.LongestKeyLife:
		return at, usageErrorf("--expires %q: it must lie ahead, by at most 100 years; leave it out for a key that does not expire", text)
	}
	return at, nil
}
