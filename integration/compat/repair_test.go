package compat

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheFirstReleaseLeavesRedeliveriesAndResolutionsAlone(t *testing.T) {
	t.Parallel()
	d := deploy(t)
	p := d.start(current)
	s := d.subscribeForLetters(current)
	s.redrive(current, s.makeLetter(current, "resolved"))
	d.stop(p)

	p = d.start(released)
	before := len(s.Requests())
	result := current.try(t, "subscriptions", "redeliver", s.id, "resolved", "--wait=1s", "--brokers="+d.broker.Seeds())
	if result.ExitCode != 1 || !strings.Contains(result.Stderr, "first release") {
		t.Errorf("a redelivery exits with %d: %s", result.ExitCode, result.Stderr)
	}
	// Requests are read in order, so the redelivery has been seen once this test is sent.
	d.cliAndWait(released, "subscriptions", "test", s.id)
	if got := len(s.Requests()) - before; got != 1 {
		t.Errorf("the endpoint got %d requests, want only the test", got)
	}
	s.makeLetter(released, "unresolved")
	d.stop(p)

	type listed struct{ Resolved bool }
	if got := fmt.Sprint(decode[[]listed](t, d.cli(current, "dead-letters", "list", "--json"))); got != "[{true} {false}]" {
		t.Errorf("the letters are %s", got)
	}
}
