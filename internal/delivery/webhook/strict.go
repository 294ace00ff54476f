package webhook

const specVersionMember = `"specversion":"1.0"`

var (
	openObject      = []byte("{")
	openWithVersion = []byte("{" + specVersionMember)
	closeObject     = []byte("}")
)

// strictRewriter describes the strict form of an envelope as pieces, most of them parts of the original.
type strictRewriter struct{ list attributeList }

// appendPieces appends pieces that stay valid until the next call.
func (s *strictRewriter) appendPieces(pieces [][]byte, envelope []byte) [][]byte {
	attributes := s.list.read(envelope)
	changed, versioned := false, false
	for i := range attributes {
		a := &attributes[i]
		a.dropped = a.dropped || a.lacksVersion()
		changed = changed || a.dropped || a.renamed
		versioned = versioned || !a.dropped && string(a.Name) == "specversion"
	}
	switch {
	case versioned && !changed:
		return append(pieces, envelope)
	case versioned:
		pieces = append(pieces, openObject)
	default:
		pieces = append(pieces, openWithVersion)
	}

	needsComma := !versioned
	for first := 0; first < len(attributes); {
		if attributes[first].dropped {
			first++
			continue
		}
		if needsComma {
			pieces = append(pieces, comma)
		}
		needsComma = true
		// Neighbours that stay are copied as one run, broken only where a name changes.
		from, next := attributes[first].Start, first
		for ; next < len(attributes) && !attributes[next].dropped; next++ {
			if a := &attributes[next]; a.renamed {
				pieces = append(pieces, envelope[from:a.Start+1], a.Name)
				from = a.NameEnd - 1
			}
		}
		pieces = append(pieces, envelope[from:attributes[next-1].End])
		first = next
	}
	return append(pieces, closeObject)
}
