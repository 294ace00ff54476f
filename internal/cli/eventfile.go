package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
	"github.com/eep-stream/eep-stream/processor"
)

const maxFaultsShown = 10

// eventFile reads events and validates them as a processor would.
type eventFile struct{ maxBytes int }

// fileEvent is a valid event of a user's file.
type fileEvent struct {
	userfile.Document
	id string
}

func addEventFileFlags(cmd *cobra.Command) *eventFile {
	f := &eventFile{maxBytes: processor.DefaultConfig().MaxEventBytes}
	cmd.Flags().Var(byteSize[int]{&f.maxBytes}, "max-event-bytes", "the largest event that the processors accept")
	return f
}

// read returns the valid events of the file that args names, or of standard input if args is empty.
// Beside them it returns an error if the file also has invalid ones.
func (f *eventFile) read(cmd *cobra.Command, args []string) ([]fileEvent, error) {
	path := userfile.Stdin
	if len(args) > 0 {
		path = args[0]
	}
	if input, ok := cmd.InOrStdin().(*os.File); ok && path == userfile.Stdin && term.IsTerminal(int(input.Fd())) {
		cmd.PrintErrln("Reading events from the terminal: end with Ctrl-D.")
	}
	documents, err := readDocuments(cmd, path)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		cmd.PrintErrf("warning: %s holds no events\n", printable(userfile.Name(path)))
	}

	decoder := event.Decoder{MaxBytes: f.maxBytes}
	validator := filter.NewMatcher(filter.NewIndex())
	events := make([]fileEvent, 0, len(documents))
	var faults []error
	for _, document := range documents {
		envelope, err := decoder.Envelope(&event.Record{Value: document.JSON})
		if err == nil {
			_, err = validator.Match(envelope)
		}
		if err == nil {
			events = append(events, fileEvent{document, string(validator.EventID())})
		} else if len(faults) < maxFaultsShown {
			faults = append(faults, document.Errorf("", "not an event: %s", eventFault(err)))
		}
	}
	if unshown := len(documents) - len(events) - len(faults); unshown > 0 {
		faults = append(faults, fmt.Errorf("and %d more", unshown))
	}
	return events, errors.Join(faults...)
}

func eventFault(err error) string {
	if invalid, ok := errors.AsType[*event.Error](err); ok {
		return invalid.Reason
	}
	return err.Error()
}

// readDocuments is userfile.Read, except that Ctrl-C ends the wait for input.
func readDocuments(cmd *cobra.Command, path string) ([]userfile.Document, error) {
	type result struct {
		documents []userfile.Document
		err       error
	}
	read := make(chan result, 1)
	go func() { // A read cannot be interrupted; if it is left behind, the process is about to exit.
		documents, err := userfile.Read(path, cmd.InOrStdin())
		read <- result{documents, err}
	}()
	select {
	case r := <-read:
		return r.documents, r.err
	case <-cmd.Context().Done():
		return nil, cmd.Context().Err()
	}
}
