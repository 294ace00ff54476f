package event

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

const structuredType = "application/cloudevents"

// isOtherContentType reports whether a header is a framework's own spelling of content-type.
func isOtherContentType(key string) bool {
	switch len(key) {
	case len("contentType"): // Spring, and .NET with a capital
		return strings.EqualFold(key, "contentType")
	case len("content_type"): // Python and Go
		return strings.EqualFold(key, "content_type")
	case len("datacontenttype"):
		return strings.EqualFold(key, contentTypeAttribute)
	case len("rbs2-content-type"): // Rebus
		return strings.EqualFold(key, "rbs2-content-type")
	}
	return false
}

// isMediaType tells a content type from an application's own use of such a header, as in content_type: article.
func isMediaType(contentType []byte) bool {
	media := mediaType(contentType)
	return bytes.IndexByte(media, '/') > 0 && !bytes.ContainsAny(media, "\"{ ") && utf8.Valid(contentType)
}

// mediaType drops a content type's parameters.
func mediaType(contentType []byte) []byte {
	name, _, _ := bytes.Cut(contentType, []byte(";"))
	return trimSpace(name)
}

func isJSON(media []byte) bool {
	return hasSuffixFold(media, "/json") || hasSuffixFold(media, "+json")
}

func isText(media []byte) bool {
	return hasPrefixFold(media, "text/") && !isJSON(media) || hasSuffixFold(media, "/xml") || hasSuffixFold(media, "+xml")
}

func hasPrefixFold(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && bytes.EqualFold(b[:len(prefix)], []byte(prefix))
}

func hasSuffixFold(b []byte, suffix string) bool {
	return len(b) >= len(suffix) && bytes.EqualFold(b[len(b)-len(suffix):], []byte(suffix))
}
