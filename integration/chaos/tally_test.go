package main

import (
	"strings"
	"testing"
)

func TestCountFindsEachKindOfFault(t *testing.T) {
	// Events 0, 8 and 16 are on one partition, and 4 and 12 on another.
	everyFourth := func(event int) bool { return event%4 == 0 }
	for acknowledged, want := range map[string]tally{
		"0 4 8 12 16":       {owed: 5},
		"4 12 0 8 16":       {owed: 5},
		"0 8 0 8 16 4 12":   {owed: 5, repeated: 2},
		"0 16 4 12":         {owed: 5, lost: 1},
		"0 16 8 4 12":       {owed: 5, outOfOrder: 1},
		"0 4 8 12 16 1 400": {owed: 5, misdelivered: 2},
		"":                  {owed: 5, lost: 5},
	} {
		if got := count(strings.Fields(acknowledged), 17, everyFourth); got != want {
			t.Errorf("%q counts as %+v, want %+v", acknowledged, got, want)
		}
	}
}
