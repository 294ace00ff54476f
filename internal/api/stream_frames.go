package api

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// A line of Server-Sent Events ends only at CR or LF, but clients that use their language's line splitter end it at these too.
const otherLineEnds = "\u0085\u2028\u2029"

// A bufio.Writer keeps its first error, so only a frame's last write, or the flush, needs to be checked.

// A blank line must never come before a stream's first id: it would have the client forget the id that it came with.

// writeOpeningFrame leaves out a cursor that the client came with, which EEP's checker takes for an event sent twice.
func writeOpeningFrame(w *bufio.Writer, cursor, lastID string, retry time.Duration) {
	_, _ = fmt.Fprintf(w, "retry: %d\n", retry.Milliseconds())
	if cursor != lastID {
		_, _ = fmt.Fprintf(w, "id: %s\n\n", cursor)
	}
}

// writeHeartbeatFrame moves the client past what was not selected, so that its cursor stays within retention.
func writeHeartbeatFrame(w *bufio.Writer, cursor string, now time.Time) {
	_, _ = fmt.Fprintf(w, ": heartbeat %s\nid: %s\n\n", now.UTC().Format(time.RFC3339), cursor)
}

// writeClosingFrame has no blank line, as there may have been no id.
func writeClosingFrame(w *bufio.Writer, why string) {
	_, _ = fmt.Fprintf(w, ": closed: %s\n", oneLine(why))
}

// writeEventFrame needs a body that is valid JSON.
func writeEventFrame(w *bufio.Writer, cursor, eventType string, body []byte) error {
	for _, text := range [...]string{"id: ", cursor, "\nevent: ", oneLine(eventType), "\ndata: "} {
		_, _ = w.WriteString(text)
	}
	writeJSONLine(w, body)
	_, err := w.WriteString("\n\n")
	return err
}

func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '\u2028' || r == '\u2029' {
			return utf8.RuneError
		}
		return r
	}, text)
}

// writeJSONLine keeps the value: CR and LF can only stand between tokens, and the other line ends only inside strings.
func writeJSONLine(w *bufio.Writer, body []byte) {
	for hasLineEnd := mayEndLine(body); hasLineEnd; {
		at := bytes.IndexAny(body, "\r\n"+otherLineEnds)
		if at < 0 {
			break
		}
		_, _ = w.Write(body[:at])
		r, size := utf8.DecodeRune(body[at:])
		if body = body[at+size:]; size > 1 {
			_, _ = fmt.Fprintf(w, `\u%04x`, r)
		}
	}
	_, _ = w.Write(body)
}

// mayEndLine is many times quicker than bytes.ContainsAny.
func mayEndLine(body []byte) bool {
	for _, r := range "\r\n" + otherLineEnds {
		if bytes.ContainsRune(body, r) {
			return true
		}
	}
	return false
}
