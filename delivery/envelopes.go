package delivery

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// Envelopes returns the events of a request as JSON envelopes, in order, whichever delivery_format and
// batching the subscription has. They may share memory with body. It is not for a subscription with a
// template, whose requests hold no envelopes.
//
// An envelope of the binary format is put together from the ce- headers, so its attributes are all
// strings. Its body becomes data if it is JSON or text, and otherwise data_base64.
func Envelopes(header http.Header, body []byte) ([]json.RawMessage, error) {
	if header.Get("ce-id") != "" {
		envelope, err := fromBinary(header, body)
		if err != nil {
			return nil, err
		}
		return []json.RawMessage{envelope}, nil
	}
	if !json.Valid(body) {
		return nil, errors.New("the request's body is not JSON, and it has no ce-id header")
	}
	body = bytes.TrimSpace(body)
	switch body[0] {
	case '{':
		return []json.RawMessage{body}, nil
	case '[':
		var envelopes []json.RawMessage
		for i, element := range jsonscan.Elements(body) {
			if element[0] != '{' {
				return nil, fmt.Errorf("element %d of the batch is not an object", i)
			}
			envelopes = append(envelopes, element[:len(element):len(element)])
		}
		return envelopes, nil
	}
	return nil, errors.New("the request's body is neither an envelope nor a batch")
}

func fromBinary(header http.Header, body []byte) (json.RawMessage, error) {
	attributes := map[string]string{}
	for key, values := range header {
		name, found := strings.CutPrefix(strings.ToLower(key), "ce-")
		if !found || len(values) == 0 || name == "data" || name == "data_base64" {
			continue
		}
		value, err := url.PathUnescape(values[0])
		if err != nil {
			value = values[0] // not all senders encode a percent sign
		}
		attributes[name] = value
	}
	contentType := header.Get("Content-Type")
	if contentType != "" {
		attributes["datacontenttype"] = contentType
	}
	envelope, err := json.Marshal(attributes)
	if err != nil {
		return nil, fmt.Errorf("encoding the attributes: %w", err)
	}
	if len(body) == 0 {
		return envelope, nil
	}
	name, data, err := dataMember(contentType, body)
	if err != nil {
		return nil, fmt.Errorf("encoding the data: %w", err)
	}
	return fmt.Appendf(envelope[:len(envelope)-1], ",%q:%s}", name, data), nil
}

func dataMember(contentType string, body []byte) (name string, value []byte, err error) {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	mediaType = strings.TrimSpace(mediaType)
	is := func(subtype string) bool {
		return strings.HasSuffix(mediaType, "/"+subtype) || strings.HasSuffix(mediaType, "+"+subtype)
	}
	switch {
	case !utf8.Valid(body):
	case (mediaType == "" || is("json")) && json.Valid(body):
		return "data", body, nil
	case strings.HasPrefix(mediaType, "text/") || is("xml"):
		value, err = json.Marshal(string(body))
		return "data", value, err
	}
	value, err = json.Marshal(body)
	return "data_base64", value, err
}
