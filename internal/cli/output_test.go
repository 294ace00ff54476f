package cli

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestALongTableIsPrintedAsItGrowsAndStaysAligned(t *testing.T) {
	var out strings.Builder
	table := newTextTable(&out, "A WIDE HEADING", "B")
	for range 2*rowsAtOnce + 5 {
		table.row("é", "x")
	}
	if printed := strings.Count(out.String(), "\n"); printed != 2*rowsAtOnce {
		t.Errorf("%d rows were printed before the flush", printed)
	}
	if err := table.flush(); err != nil {
		t.Fatal(err)
	}
	if want := "A WIDE HEADING  B\n" + strings.Repeat("é               x\n", 2*rowsAtOnce+5); out.String() != want {
		t.Errorf("the table ends in %q", out.String()[out.Len()-60:])
	}
}

func TestATableReportsAFailedWriteOfAnEarlierPart(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	table := newTextTable(writer)
	for range rowsAtOnce {
		table.row("a", "b")
	}
	if err := table.flush(); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
