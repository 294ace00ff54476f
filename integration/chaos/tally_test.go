package main

import (
	"strings"
	"testing"
)

func TestCountFindsEachKindOfFault(t *testing.T) {
	// Of a, events 0, 8 and 16 are on one partition, and 4 and 12 on another. Of b, 0 and 4 are on one.
	a, b := &stream{mark: "a", partitions: 8}, &stream{mark: "b", partitions: 2}
	a.produced.Store(17)
	b.produced.Store(5)
	everyFourth := func(event int) bool { return event%4 == 0 }
	for acknowledged, want := range map[string]tally{
		"a0 a4 a8 a12 a16 b0 b4":            {owed: 7},
		"b0 a4 a12 b4 a0 a8 a16":            {owed: 7},
		"a0 a8 a0 a8 a16 a4 a12 b0 b4":      {owed: 7, repeated: 2},
		"a0 a16 a4 a12 b0 b4":               {owed: 7, lost: 1},
		"a0 a4 a8 a12 a16 b4":               {owed: 7, lost: 1},
		"a0 a16 a8 a4 a12 b0 b4":            {owed: 7, outOfOrder: 1},
		"a0 a4 a8 a12 a16 b4 b0":            {owed: 7, outOfOrder: 1},
		"a0 a4 a8 a12 a16 b0 b4 a1 b8 old0": {owed: 7, misdelivered: 3},
		"":                                  {owed: 7, lost: 7},
	} {
		if got := count(strings.Fields(acknowledged), []*stream{a, b}, everyFourth); got != want {
			t.Errorf("%q counts as %+v, want %+v", acknowledged, got, want)
		}
	}
}
