package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/eep-stream/eep-stream/filter"
)

func TestAScopeFlagMatchesWhatWasMeantAndNoOtherCustomer(t *testing.T) {
	for _, c := range []struct{ value, matched, missed string }{
		{`acme`, `"acme"`, `"acme2" "Acme" ["acme"] null`},
		{`42`, `42 "42" 42.0`, `43 "042" "42.0"`},
		{`-1.5`, `-1.5 "-1.5"`, `1.5`},
		{`"42"`, `"42"`, `42`},
		{`true`, `true "true"`, `false 1`},
		{`007`, `"007"`, `7 "7"`},
		{`12e4`, `"12e4"`, `120000`},
		{`9007199254740993`, `9007199254740993 "9007199254740993"`, `9007199254740992`},
		{`100000000000000000000001`, `"100000000000000000000001"`, `100000000000000000000002`},
		{`a,b=<c>`, `"a,b=<c>"`, `"a"`},
	} {
		scope, err := parseScope([]string{"data.t=" + c.value, "source = shop"})
		if err != nil {
			t.Fatal(err)
		}
		selector, err := filter.Compile(filter.Selection{EventTypes: []string{"*"}, Scope: scope}, nil)
		if err != nil {
			t.Fatal(err)
		}
		matches := func(source, value string) bool {
			matched, _, err := selector.Explain([]byte(`{"id":"1","type":"a","source":"` + source + `","data":{"t":` + value + `}}`))
			if err != nil {
				t.Fatal(err)
			}
			return matched
		}
		for value := range strings.FieldsSeq(c.matched) {
			if !matches("shop", value) || matches("other", value) {
				t.Errorf("=%s must match %s, and only with the other flag", c.value, value)
			}
		}
		for value := range strings.FieldsSeq(c.missed) {
			if matches("shop", value) {
				t.Errorf("=%s matches %s", c.value, value)
			}
		}
	}
}

func TestKeysCreateRefusesAMistakeBeforeItConnects(t *testing.T) {
	for args, want := range map[string]string{
		"--owner=a":                                        "give --scope PATH=VALUE, --source SOURCE or --admin",
		"--admin":                                          "--owner: is required",
		"--owner=a --admin --scope=data.t=a":               "--scope: an admin's key cannot have a scope",
		"--owner=a --scope=data.t":                         "write PATH=VALUE",
		"--owner=a --scope=data.t=":                        "write PATH=VALUE",
		"--owner=a --source=* --scope=":                    "write PATH=VALUE",
		"--owner=a --scope=data.t!=a":                      "only takes PATH=VALUE",
		"--owner=a --scope=data.t==a":                      "only takes PATH=VALUE",
		"--owner=a --scope=data..t=a":                      "--scope: ",
		"--owner=a --scope=t=a --scope=t=b":                "no event has two values",
		"--owner=a --scope=t=a --source=":                  "--source is empty",
		"--owner=a --source=a*b":                           "--source: a * may only stand at the end",
		"--owner=a --admin --limit=calls=1":                "calls_per_minute",
		"--owner=a --admin --limit=readers=-1":             "write a whole number",
		"--owner=a --admin --limit=readers":                "write a whole number",
		"--owner=a --admin --expires=":                     "--expires is empty",
		"--owner=a --admin --expires=30":                   "write a duration",
		"--owner=a --admin --expires=0s":                   "must lie ahead",
		"--owner=a --admin --expires=2001-01-31T12:00:00Z": "must lie ahead",
	} {
		launch(t, "", append([]string{"keys", "create", "--brokers", vacatedAddress(t)}, strings.Fields(args)...)...).exits(exitUsage, want).prints("")
	}
}

func TestExpiryAndLimitsAreReadAsPeopleWriteThem(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for _, expires := range []string{"30d", "720h", "2026-01-31T13:00:00+01:00", "2026-01-31 12:00:00Z"} {
		k := keysCreateCommand{scopes: []string{"t=a"}, expires: expires, limits: []string{"subscription_bytes=2MiB", "readers=0"}}
		k.fields.Owner = "acme"
		request, err := k.request(now)
		if err != nil || !request.ExpiresAt.Equal(now.AddDate(0, 0, 30)) {
			t.Fatalf("%s gives %v, %v", expires, request.ExpiresAt, err)
		}
		if l := request.Limits; *l.SubscriptionBytes != 2<<20 || *l.Readers != 0 || l.Subscriptions != nil {
			t.Errorf("the limits are %+v", l)
		}
	}
}
