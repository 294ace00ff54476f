package event

import "bytes"

const (
	byteOrderMark = "\xef\xbb\xbf"

	// What schema registries' serializers write before the value.
	schemaIDPrefix   = 5  // Confluent and those like it: byte 0 and a four-byte id
	longIDPrefix     = 9  // Apicurio 2: byte 0 and an eight-byte id
	schemaGUIDPrefix = 17 // Confluent: byte 1 and a GUID
	gluePrefix       = 18 // AWS Glue: byte 3, a byte for the compression, and a UUID

	glueVersion, glueZlib = 3, 5
)

// prefixLength returns the length of the registry prefix that the value seems to begin with, or 0.
func prefixLength(value []byte) int {
	switch {
	case len(value) <= schemaIDPrefix || value[0] > glueVersion:
		return 0
	// A long id begins with zeros, and then with a byte that cannot begin JSON.
	case len(value) > longIDPrefix && string(value[:schemaIDPrefix]) == "\x00\x00\x00\x00\x00" && value[schemaIDPrefix] < '\t':
		return longIDPrefix
	case value[0] == 0:
		return schemaIDPrefix
	case value[0] == 1 && len(value) > schemaGUIDPrefix:
		return schemaGUIDPrefix
	case value[0] == glueVersion && value[1] == 0 && len(value) > gluePrefix:
		return gluePrefix
	}
	return 0
}

// unframe drops what producers put around a JSON value.
func unframe(value []byte) []byte {
	return trimSpace(bytes.TrimPrefix(value[prefixLength(value):], []byte(byteOrderMark)))
}

// trimSpace trims only what JSON calls white space, which is less than bytes.TrimSpace does.
func trimSpace(b []byte) []byte {
	for len(b) > 0 && isSpace(b[0]) {
		b = b[1:]
	}
	for len(b) > 0 && isSpace(b[len(b)-1]) {
		b = b[:len(b)-1]
	}
	return b
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }
