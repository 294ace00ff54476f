package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/eep-stream/eep-stream/internal/manage"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// cellLength is how many characters of an event's text a table shows.
const cellLength = 80

var errOutputClosed = errors.New("the output is closed")

// eventPrinter writes events as lines of JSON or as a table, and remembers how far that has got.
type eventPrinter struct {
	to io.Writer
	// lines is nil for a table.
	lines *bufio.Writer
	table textTable
	count int
	// cursor goes on after all that has been written, and more is true if events are known to follow it.
	cursor string
	more   bool
}

func newEventPrinter(to io.Writer, asJSON bool) *eventPrinter {
	if asJSON {
		return &eventPrinter{to: to, lines: bufio.NewWriterSize(to, 64<<10)}
	}
	return &eventPrinter{to: to, table: newTextTable(to)}
}

// add leaves any error to flush.
func (p *eventPrinter) add(e manage.Event) {
	if p.count++; p.lines != nil {
		fmt.Fprintln(p.lines, jsonLine(e.Body))
		return
	}
	if p.count == 1 {
		p.table.row("TIME", "TYPE", "ID", "DATA")
	}
	p.table.row(timeWords(e.Time), cell(e.Type), cell(e.ID), cell(jsonLine(dataOf(e.Body))))
}

// flush writes what was added, after which a reading goes on at cursor.
func (p *eventPrinter) flush(cursor string) (err error) {
	if p.lines == nil {
		err = p.table.flush()
	} else if err = p.lines.Flush(); err != nil {
		err = fmt.Errorf("writing the events: %w", err)
	}
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe) {
		return errOutputClosed
	} else if err == nil {
		p.cursor = cursor
	}
	return err
}

func (p *eventPrinter) summary() string {
	words := cmp.Or(map[int]string{0: "no events", 1: "1 event"}[p.count], fmt.Sprint(p.count, " events"))
	if p.more {
		words += ", and the log has more to read"
	}
	return words
}

// In valid JSON these stand only between values.
var lineBreaks = strings.NewReplacer("\n", "", "\r", "", "\t", "")

// jsonLine returns valid JSON as one line that means the same, and is safe on a terminal.
func jsonLine(value []byte) string {
	return escapeForTerminal(lineBreaks.Replace(string(value)), func(r rune) string { return fmt.Sprintf(`\u%04x`, r) })
}

// dataOf returns an envelope's data. What a template made is shown whole.
func dataOf(body []byte) (data []byte) {
	if body = jsonscan.Trim(body); body[0] != '{' {
		return body
	}
	isEnvelope := false
	for m := range jsonscan.Members(body) {
		switch string(body[m.Start:m.NameEnd]) {
		case `"specversion"`:
			isEnvelope = true
		case `"data"`, `"data_base64"`:
			data = m.Value
		}
	}
	if !isEnvelope {
		return body
	}
	return data
}

func cell(text string) string {
	shown := 0
	for i := range text {
		if shown++; shown > cellLength {
			return text[:i] + "…"
		}
	}
	return text
}

func isTerminal(w io.Writer) bool {
	file, is := w.(*os.File)
	return is && term.IsTerminal(int(file.Fd()))
}

// surviveClosedPipes has a write to a closed standard output fail, where it would otherwise kill the process.
func surviveClosedPipes() (undo func()) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGPIPE)
	return func() { signal.Stop(signals) }
}
