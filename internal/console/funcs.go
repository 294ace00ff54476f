package console

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// funcs are for every template. None returns markup, so html/template escapes all that they return.
func (s *server) funcs() template.FuncMap {
	return template.FuncMap{
		// {{url "/events" "type" .Type}}
		"url":             func(path string, query ...string) string { return s.url(withQuery(path, query...)) },
		"subscriptionURL": func(id string) string { return s.url(subscriptionPath(id)) },
		"traceURL": func(event, subscription string) string {
			return s.url(withQuery("/events/trace", "id", event, "subscription", subscription))
		},
		"sentence":        sentence,
		"shorten":         shorten,
		"join":            strings.Join,
		"number":          number[int],
		"number64":        number[int64],
		"span":            span,
		"ago":             func(t time.Time) string { return ago(t, time.Now()) },
		"milliseconds":    milliseconds,
		"clock":           clock,
		"healthBadge":     badgeOf,
		"trouble":         trouble,
		"partitionRanges": partitionRanges,
		"utc":             utc,
		"rfc3339":         func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	}
}

// sentence gives an error's words a capital and a full stop.
func sentence(text string) string {
	if text == "" {
		return ""
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(text[size:], ".") + "."
}

func shorten(most int, text string) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most-1, text)
}

// number groups the digits by three.
func number[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// span gives a duration in the one unit that suits it.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 10*time.Second:
		return strconv.FormatFloat(d.Round(time.Second/10).Seconds(), 'f', -1, 64) + " s"
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	default:
		return fmt.Sprintf("%d days", d/day)
	}
}

func ago(t, now time.Time) string {
	switch d := now.Sub(t).Truncate(time.Second); {
	case d == 0:
		return "just now"
	case d < 0:
		return "in " + span(-d)
	default:
		return span(d) + " ago"
	}
}

func utc(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }
