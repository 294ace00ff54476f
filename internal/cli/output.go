package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// addJSONFlag gives a command its --json switch.
func addJSONFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print JSON, for scripts")
}

// printJSON writes value as one line of JSON.
func printJSON[T any](out io.Writer, value T) error {
	line, err := jsonText(value)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(out, line); err != nil {
		return fmt.Errorf("writing the result: %w", err)
	}
	return nil
}

// jsonText encodes value so that it is safe on a terminal.
func jsonText[T any](value T) (string, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return "", fmt.Errorf("encoding the result: %w", err)
	}
	return escapeForTerminal(strings.TrimSuffix(encoded.String(), "\n"), func(r rune) string { return fmt.Sprintf(`\u%04x`, r) }), nil
}

// printable spells out the characters by which a user's text could break a line or command the terminal.
func printable(text string) string {
	return escapeForTerminal(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

func escapeForTerminal(text string, escape func(rune) string) string {
	if !strings.ContainsFunc(text, commandsTerminal) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if commandsTerminal(r) {
			safe.WriteString(escape(r))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func commandsTerminal(r rune) bool {
	return unicode.IsControl(r) || r == unicode.ReplacementChar || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// rowsAtOnce is how many rows a textTable holds before it prints them.
const rowsAtOnce = 1000

// textTable aligns rows for people to read. A long one is printed in parts, whose columns may widen but never narrow.
type textTable struct{ *tableState }

type tableState struct {
	columns *tabwriter.Writer
	// out gathers the columns' writes, of which there are several for each cell. It keeps its first error.
	out  *bufio.Writer
	held int
	// widest has each column's width so far, and printed what it was in the last part.
	widest, printed []int
}

// newTextTable starts a table, with a row of headings if any are given. Its last rows appear only with flush.
func newTextTable(out io.Writer, headings ...string) textTable {
	buffered := bufio.NewWriter(out)
	t := textTable{&tableState{columns: tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0), out: buffered}}
	if len(headings) > 0 {
		t.row(headings...)
	}
	return t
}

// row adds the cells, made printable; an empty one shows as "-".
func (t textTable) row(cells ...string) {
	shown := make([]string, len(cells))
	for i, cell := range cells {
		shown[i] = cmp.Or(printable(cell), "-")
		if i == len(t.widest) {
			t.widest, t.printed = append(t.widest, 0), append(t.printed, 0)
		}
		width := utf8.RuneCountInString(shown[i])
		t.widest[i] = max(t.widest[i], width)
		if i < len(cells)-1 && width < t.printed[i] {
			shown[i] += strings.Repeat(" ", t.printed[i]-width)
		}
	}
	fmt.Fprintln(t.columns, strings.Join(shown, "\t"))
	if t.held++; t.held == rowsAtOnce {
		_ = t.flush() // the last flush returns the error too
	}
}

func (t textTable) flush() error {
	t.held = 0
	copy(t.printed, t.widest)
	if err := cmp.Or(t.columns.Flush(), t.out.Flush()); err != nil {
		return fmt.Errorf("writing the result: %w", err)
	}
	return nil
}

const progressInterval = 2 * time.Second

// progress reports long work on standard error. Work that ends within progressInterval prints nothing.
type progress struct {
	done           atomic.Int64
	stopping, gone chan struct{}
}

// startProgress prints "doing: done of total" at intervals until stop. A total of 0 means unknown.
func startProgress(cmd *cobra.Command, doing string, total int) *progress {
	p := &progress{stopping: make(chan struct{}), gone: make(chan struct{})}
	go func() {
		defer close(p.gone)
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-p.stopping:
				return
			case <-ticker.C:
			}
			switch done := p.done.Load(); {
			case total > 0:
				cmd.PrintErrf("%s: %d of %d\n", doing, done, total)
			case done > 0:
				cmd.PrintErrf("%s: %d\n", doing, done)
			default:
				cmd.PrintErrf("%s...\n", doing)
			}
		}
	}()
	return p
}

// add may be called from any goroutine.
func (p *progress) add(n int) { p.done.Add(int64(n)) }

// stop must be called once; nothing is printed after it returns.
func (p *progress) stop() {
	close(p.stopping)
	<-p.gone
}
