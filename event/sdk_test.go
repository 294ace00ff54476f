package event_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/binding/format"
	"github.com/cloudevents/sdk-go/v2/binding/spec"
	sdk "github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"

	"github.com/eep-stream/eep-stream/event"
)

// recordWriter takes what sdk-go's encoder emits and lays it out as the Kafka protocol binding says.
type recordWriter struct{ event.Record }

func (w *recordWriter) Start(context.Context) error { return nil }
func (w *recordWriter) End(context.Context) error   { return nil }

func (w *recordWriter) SetStructuredEvent(_ context.Context, f format.Format, body io.Reader) error {
	return errors.Join(w.header("content-type", f.MediaType()), w.SetData(body))
}

func (w *recordWriter) SetData(data io.Reader) (err error) {
	w.Value, err = io.ReadAll(data)
	return err
}

func (w *recordWriter) SetAttribute(a spec.Attribute, value any) error {
	if a.Kind() == spec.DataContentType {
		return w.header("content-type", value)
	}
	return w.header("ce_"+a.Name(), value)
}

func (w *recordWriter) SetExtension(name string, value any) error { return w.header("ce_"+name, value) }

func (w *recordWriter) header(key string, value any) error {
	text, err := types.Format(value)
	w.Headers = append(w.Headers, event.Header{Key: key, Value: []byte(text)})
	return err
}

func TestEventsFromTheSDKComeBackEqual(t *testing.T) {
	modes := map[string]func(context.Context) context.Context{
		"binary": binding.WithForceBinary, "structured": binding.WithForceStructured,
	}
	for contentType, data := range map[string]any{
		sdk.ApplicationJSON:        map[string]any{"total": 12.5, "note": "größer <als>"},
		sdk.TextPlain:              "two\nlines",
		sdk.ApplicationXML:         []byte(`<order id="1"/>`),
		"application/octet-stream": []byte{0, 1, 0xfe, 0xff},
		"":                         nil,
	} {
		for mode, force := range modes {
			t.Run(mode+" "+contentType, func(t *testing.T) {
				sent := sdk.New()
				sent.SetID("order/1")
				sent.SetSource("did:web:example.com")
				sent.SetType("com.example.order.created")
				sent.SetSubject(`the "first"`)
				sent.SetTime(time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC))
				sent.SetExtension("partitionkey", "é")
				if data != nil {
					if err := sent.SetData(contentType, data); err != nil {
						t.Fatal(err)
					}
				}
				var w recordWriter
				if _, err := binding.Write(force(t.Context()), binding.ToMessage(&sent), &w, &w); err != nil {
					t.Fatal(err)
				}

				envelope, err := new(event.Decoder).Envelope(&w.Record)
				if err != nil {
					t.Fatal(err)
				}
				var got sdk.Event
				if err := json.Unmarshal(envelope, &got); err != nil {
					t.Fatalf("sdk-go cannot read %s: %v", envelope, err)
				}
				if got.Context.(*sdk.EventContextV1).String() != sent.Context.(*sdk.EventContextV1).String() || !bytes.Equal(got.Data(), sent.Data()) {
					t.Errorf("got\n%s\nwant\n%s", got, sent)
				}
			})
		}
	}
}
