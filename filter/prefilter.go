package filter

import (
	"bytes"
	"iter"
)

// Searching for more texts than this costs about as much as matching.
const maxPrefilterTexts = 12

// Only this much of a text is searched for, since it may be compared at every place in an envelope.
const maxSearchLength = 64

// Prefilter rules out events for a few selectors with a byte search, which is much cheaper than a [Matcher].
// The zero Prefilter rules out nothing. It serves one goroutine.
type Prefilter struct {
	texts []searchText
}

// Reset prepares the prefilter for these selectors. sample is any typical envelope, and only affects speed.
func (p *Prefilter) Reset(selectors iter.Seq[*Selector], sample []byte) {
	p.texts, sample = p.texts[:0], sample[:min(len(sample), 2<<10)]
	for s := range selectors {
		text := s.requiredText()
		if text == nil || len(p.texts) == maxPrefilterTexts {
			p.texts = p.texts[:0]
			return
		}
		p.texts = append(p.texts, searchText{text: lastBytes(text, maxSearchLength)})
	}
	for i := range p.texts {
		p.texts[i].findRarestByte(sample)
	}
}

// MayMatch is false only for an envelope that none of the selectors selects. It does not validate the envelope.
func (p *Prefilter) MayMatch(envelope []byte) bool {
	for _, t := range p.texts {
		if t.in(envelope) {
			return true
		}
	}
	return len(p.texts) == 0 || hasOptionalEscape(envelope)
}

// requiredText returns text that is in every envelope which passes the selector, unless the envelope spells
// it with \u or \/ escapes. It is nil if there is none. A condition's value is preferred to the source
// and the type, as it usually names a tenant or an entity.
func (s *Selector) requiredText() []byte {
	equal, part := s.rule.longestTexts(nil, nil)
	if s.scope != nil {
		equal, part = s.scope.longestTexts(equal, part)
	}
	if equal != nil {
		return append(bytes.Clone(equal), '"')
	}
	if part != nil {
		return part
	}
	for c := range s.rule.envelopeChecks().checks {
		if text := c.requiredText(); text != nil {
			return text
		}
	}
	return nil
}

// longestTexts returns the longest whole value and the longest part of one among those given and those that the rule's
// conditions require.
func (r *rule) longestTexts(equal, part []byte) (_, _ []byte) {
	for g := range r.conditions().groups {
		if g.isChoice() || r.matchAny && len(g) < len(r.conditions()) {
			continue // any one of several may hold, so none is required
		}
		for c := range g.checks {
			switch text := c.requiredText(); {
			case c.op() == opIn && len(text) > len(equal):
				equal = text
			case c.op() != opIn && len(text) > len(part):
				part = text
			}
		}
	}
	return equal, part
}

// requiredText returns text that the value must contain for the check to hold, or nil. An operator that
// is not named here requires none, which is always safe.
func (c check) requiredText() []byte {
	if op := c.op(); op != opIn && !op.testsText() && op != opTypes || c.count() != 1 {
		return nil
	}
	v := c.operand(0)
	if v.kind != kindString && v.kind != kindFamily || len(v.bytes) == 0 || bytes.ContainsFunc(v.bytes, needsEscape) {
		return nil
	}
	return v.bytes
}

// needsEscape includes U+FFFD, which also stands for a lone surrogate.
func needsEscape(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == '\uFFFD' }

// hasOptionalEscape looks for \u and \/, the only escapes that can stand for a character of a required text.
// It also finds them behind an escaped backslash, as in JSON that is within a string.
func hasOptionalEscape(envelope []byte) bool {
	for {
		at := bytes.IndexByte(envelope, '\\')
		if at < 0 || at+1 == len(envelope) {
			return false
		}
		if escaped := envelope[at+1]; escaped == 'u' || escaped == '/' {
			return true
		}
		envelope = envelope[at+1:]
	}
}

// searchText is searched for by its rarest byte. bytes.Index goes by the first, which in JSON is
// usually a common letter, and then costs half as much as matching.
type searchText struct {
	text   []byte
	rarest int
}

func (t *searchText) findRarestByte(sample []byte) {
	fewest := len(sample) + 1
	for i := range t.text {
		if count := bytes.Count(sample, t.text[i:i+1]); count < fewest {
			t.rarest, fewest = i, count
		}
	}
}

func (t searchText) in(envelope []byte) bool {
	for start := 0; start+len(t.text) <= len(envelope); start++ {
		skip := bytes.IndexByte(envelope[start+t.rarest:], t.text[t.rarest])
		if skip < 0 {
			return false
		}
		if start += skip; bytes.HasPrefix(envelope[start:], t.text) {
			return true
		}
	}
	return false
}
