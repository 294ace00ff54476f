package state

import (
	"math"
	"slices"
	"strconv"
)

const (
	shortestLease, longestLease = 300, 365 * 24 * 60 * 60
	maxSplitStatuses            = 10
)

func parseLease(v jsonValue) (int, *Problem) {
	if _, problem := v.wholeNumber(0, 0); problem == nil {
		return 0, nil
	}
	seconds, problem := v.wholeNumber(shortestLease, longestLease)
	if problem != nil && v.isNumber() {
		problem.Detail += "; 0 means no expiry"
	}
	return seconds, problem
}

func parseRate(v jsonValue) (float64, *Problem) {
	if !v.isNumber() {
		return 0, v.wrongType("a number")
	}
	rate, err := strconv.ParseFloat(string(v), 64)
	if err != nil || rate <= 0 || math.IsInf(rate, 0) {
		return 0, invalid("", "must be a number above 0, not %s: leave it out for no limit", excerpt(string(v)))
	}
	return rate, nil
}

func parseSplitOn(v jsonValue) ([]int, *Problem) {
	statuses, problem := list(v, func(v jsonValue) (int, *Problem) { return v.wholeNumber(400, 599) })
	switch {
	case problem != nil || len(statuses) == 0:
		return nil, problem
	case len(statuses) > maxSplitStatuses:
		return nil, invalid("", "has %d statuses: give at most %d", len(statuses), maxSplitStatuses)
	}
	slices.Sort(statuses)
	return slices.Compact(statuses), nil
}
