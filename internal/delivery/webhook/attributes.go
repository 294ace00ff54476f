package webhook

import (
	"slices"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// attribute is a member of an envelope under the name that CloudEvents allows it.
type attribute struct {
	jsonscan.Member
	renamed, dropped bool
}

// attributeList reads the members of envelopes for the strict and binary formats, reusing its memory.
//
// A name loses its underscores and whatever else is no letter or digit, and is put in lower case,
// since a CloudEvents SDK would refuse the event on every attempt. A member is dropped if nothing is
// left of its name, or if it would take the place of the data or of another member: a name that
// needed no change wins, and otherwise the last.
type attributeList struct {
	attributes []attribute
	names      []byte
	// renamed holds the index of the attribute that has each new name.
	renamed map[string]int
}

// read returns the attributes of envelope, valid until the next call.
func (l *attributeList) read(envelope []byte) []attribute {
	l.attributes, l.names = slices.Grow(l.attributes[:0], 12), l.names[:0]
	clear(l.renamed)
	for member := range jsonscan.Members(envelope) {
		if allowedName(member.Name) {
			l.attributes = append(l.attributes, attribute{Member: member})
		} else {
			l.appendRenamed(member)
		}
	}
	for _, a := range l.attributes {
		if rival, taken := l.renamed[string(a.Name)]; taken && !a.renamed {
			l.attributes[rival].dropped = true
		}
	}
	return l.attributes
}

func (l *attributeList) appendRenamed(member jsonscan.Member) {
	start := len(l.names)
	for _, c := range member.Name {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		if allowedInName(c) {
			l.names = append(l.names, c)
		}
	}
	member.Name = l.names[start:]
	name := string(member.Name)
	if rival, taken := l.renamed[name]; taken {
		l.attributes[rival].dropped = true
	}
	if l.renamed == nil {
		l.renamed = map[string]int{}
	}
	l.renamed[name] = len(l.attributes)
	l.attributes = append(l.attributes, attribute{Member: member, renamed: true, dropped: name == "" || name == "data"})
}

func allowedName(name []byte) bool {
	for _, c := range name {
		if !allowedInName(c) {
			return string(name) == "data_base64"
		}
	}
	return len(name) > 0
}

func allowedInName(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }

// lacksVersion reports whether an attribute is a specversion that names no version.
func (a *attribute) lacksVersion() bool {
	return string(a.Name) == "specversion" && (jsonscan.IsNull(a.Value) || string(a.Value) == `""`)
}
