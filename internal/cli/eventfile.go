package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/eep-stream/eep-stream/event"
	"github.com/eep-stream/eep-stream/filter"
	"github.com/eep-stream/eep-stream/internal/text/plural"
	"github.com/eep-stream/eep-stream/internal/text/userfile"
	"github.com/eep-stream/eep-stream/processor"
)

const maxFaultsShown = 10

// eventFile reads events and validates them as a processor would.
type eventFile struct {
	*decodingFlags
	// topic names the events that are made of plain records.
	topic string
}

// fileEvent is a valid event of a user's file.
type fileEvent struct {
	userfile.Document
	id string
}

// addEventFileFlags is for a command whose file may also hold the values of plain records.
func addEventFileFlags(cmd *cobra.Command) *eventFile {
	f := &eventFile{decodingFlags: addDecodingFlags(cmd)}
	cmd.Flags().StringVar(&f.topic, "wrap-topic", processor.DefaultConfig().TopicPrefix+"events",
		"the `topic` of plain records, which is their type unless --wrap-from fills that")
	return f
}

// addEnvelopeFileFlags is for a command that takes only envelopes.
func addEnvelopeFileFlags(cmd *cobra.Command) *eventFile {
	return &eventFile{decodingFlags: addEventSizeFlag(cmd)}
}

// read returns the valid events of the file that args names, or of standard input if args is empty.
// Beside them it returns an error if the file also has invalid ones.
func (f *eventFile) read(cmd *cobra.Command, args []string) ([]fileEvent, error) {
	decoder, err := f.decoder()
	if err != nil {
		return nil, err
	}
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

	validator := filter.NewMatcher(filter.NewIndex())
	events := make([]fileEvent, 0, len(documents))
	var faults []error
	unwrapped := 0
	for i, document := range documents {
		record := event.Record{Topic: f.topic, Offset: int64(i), Value: document.JSON}
		if decoder.Wrap && isEnvelope(validator, document.JSON) {
			record.Headers = []event.Header{{Key: "content-type", Value: []byte("application/cloudevents+json")}}
			unwrapped++
		}
		envelope, err := decoder.Envelope(&record)
		if err == nil {
			_, err = validator.Match(envelope)
		}
		if err == nil {
			if !bytes.Equal(envelope, document.JSON) {
				document.JSON = bytes.Clone(envelope)
			}
			events = append(events, fileEvent{document, string(validator.EventID())})
		} else if len(faults) < maxFaultsShown {
			faults = append(faults, document.Errorf("", "not an event: %s", eventFault(err)))
		}
	}
	if unwrapped > 0 {
		cmd.PrintErrf("warning: %s with id, source and type: not wrapped, as if marked with content-type: application/cloudevents+json\n",
			plural.Count(unwrapped, "record"))
	}
	if unshown := len(documents) - len(events) - len(faults); unshown > 0 {
		faults = append(faults, fmt.Errorf("and %d more", unshown))
	}
	return events, errors.Join(faults...)
}

func isEnvelope(validator *filter.Matcher, document []byte) bool {
	_, err := validator.Match(document)
	return err == nil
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
