package jsonscan

// Each function here passes one piece of JSON that starts at doc[i], and returns the position after it or a
// negative failure. depth counts the containers already open. at is the piece's index in Scanner.found.

// unnamed stands for at in a subtree that holds no registered path.
const unnamed = -1

func (s *Scanner) value(doc []byte, i, depth int, at int32) int {
	if uint(i) >= uint(len(doc)) {
		return failure(InvalidJSON, i)
	}
	switch doc[i] {
	case '"':
		if i = skipPlainWords(doc, i+1); is(doc, i, '"') {
			return i + 1
		}
		return finishString(doc, i)
	case '{':
		return s.object(doc, i, depth, at)
	case '[':
		return s.array(doc, i, depth, at)
	case 't':
		return skipWord(doc, i, "true")
	case 'f':
		return skipWord(doc, i, "false")
	case 'n':
		return skipWord(doc, i, "null")
	default:
		return skipNumber(doc, i)
	}
}

func (s *Scanner) object(doc []byte, i, depth int, at int32) int {
	if depth == MaxDepth {
		return failure(TooDeep, i)
	}
	var wanted keySet
	if at != unnamed {
		wanted = s.node(at).keys
	}
	if i = skipSpace(doc, i+1); is(doc, i, '}') {
		return i + 1
	}
	for {
		var member int
		if member, i = skipPlainMembers(doc, i, wanted); member == noMember {
			return i
		}
		var path PathID
		if is(doc, i, '"') {
			if wanted&keyBit(doc[member+1], i-member-1) != 0 {
				path = s.node(at).child(doc[member+1 : i])
			}
			i++
		} else if i = finishString(doc, i); i < 0 {
			return i
		} else if wanted != 0 {
			path = s.childByEscapedKey(at, doc[member+1:i-1])
		}

		if i = skipSpace(doc, i); !is(doc, i, ':') {
			return failure(InvalidJSON, i)
		}
		if i = skipSpace(doc, i+1); path != 0 {
			i = s.named(doc, i, depth+1, path, at)
		} else {
			i = s.value(doc, i, depth+1, unnamed)
		}
		if i = skipSpace(doc, i); !is(doc, i, ',') {
			return closeWith(doc, i, '}')
		}
		i++
	}
}

const noMember = -1

// skipPlainMembers is where the time goes. It passes the members that most documents consist of: an ASCII key
// that is not wanted, then an ASCII string, a natural number or a literal. It makes no call, so that its
// variables stay in registers.
//
// At any other member it returns where that starts, and how far into its key it got. If the object ends, or
// no member starts where one must, it returns noMember and the object's result.
func skipPlainMembers(doc []byte, i int, wanted keySet) (member, next int) {
	for {
		if !is(doc, i, '"') {
			if i = skipSpace(doc, i); !is(doc, i, '"') {
				return noMember, failure(InvalidJSON, i)
			}
		}
		member, next = i, skipPlainWords(doc, i+1)
		i = next + len(`":`)
		if i+len(" false") > len(doc) || string(doc[next:next+2]) != `":` ||
			wanted != 0 && wanted&keyBit(doc[member+1], next-member-1) != 0 {
			return member, next
		}
		if doc[i] == ' ' {
			i++
		}
		switch c := doc[i]; {
		case c == '"':
			if i = skipPlainWords(doc, i+1); !is(doc, i, '"') {
				return member, next
			}
			i++
		case c-'1' <= 8:
			for i++; uint(i) < uint(len(doc)) && doc[i]-'0' <= 9; {
				i++
			}
		case c == '0':
			i++
		case string(doc[i:i+4]) == "true", string(doc[i:i+4]) == "null":
			i += 4
		case string(doc[i:i+5]) == "false":
			i += 5
		default:
			return member, next
		}
		if !is(doc, i, ',') {
			if is(doc, i, '}') {
				return noMember, i + 1
			}
			return member, next
		}
		i++
	}
}

func (s *Scanner) array(doc []byte, i, depth int, at int32) int {
	if depth == MaxDepth {
		return failure(TooDeep, i)
	}
	var indexed bool
	var each PathID
	if at != unnamed {
		indexed, each = s.node(at).indexes > 0, s.node(at).each
	}
	if i = skipSpace(doc, i+1); is(doc, i, ']') {
		return i + 1
	}
	for index := 0; ; index++ {
		var path PathID
		if indexed {
			path = s.childByIndex(at, index)
		}
		switch {
		case each != 0:
			i = s.element(doc, i, depth+1, each, path, at)
		case path != 0:
			i = s.named(doc, i, depth+1, path, at)
		default:
			i = s.value(doc, i, depth+1, unnamed)
		}
		if i = skipSpace(doc, i); !is(doc, i, ',') {
			return closeWith(doc, i, ']')
		}
		i = skipSpace(doc, i+1)
	}
}

func closeWith(doc []byte, i int, bracket byte) int {
	switch {
	case i < 0:
		return i
	case is(doc, i, bracket):
		return i + 1
	default:
		return failure(InvalidJSON, i)
	}
}

func skipWord(doc []byte, i int, word string) int {
	if end := i + len(word); end <= len(doc) && string(doc[i:end]) == word {
		return end
	}
	return failure(InvalidJSON, i)
}

func skipNumber(doc []byte, i int) int {
	if is(doc, i, '-') {
		i++
	}
	if is(doc, i, '0') {
		i++
	} else {
		i = skipDigits(doc, i)
	}
	if is(doc, i, '.') {
		i = skipDigits(doc, i+1)
	}
	if is(doc, i, 'e') || is(doc, i, 'E') {
		if i++; is(doc, i, '+') || is(doc, i, '-') {
			i++
		}
		i = skipDigits(doc, i)
	}
	return i
}

// skipDigits passes one or more digits.
func skipDigits(doc []byte, i int) int {
	start := i
	for uint(i) < uint(len(doc)) && doc[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return failure(InvalidJSON, i)
	}
	return i
}

// skipSpace passes any white space. It hands a failure on unchanged.
func skipSpace(doc []byte, i int) int {
	const spaces = 1<<' ' | 1<<'\t' | 1<<'\r' | 1<<'\n'
	for uint(i) < uint(len(doc)) && doc[i] <= ' ' && uint64(spaces)>>doc[i]&1 != 0 {
		i++
	}
	return i
}

// is reports whether doc[i] is c. It is false past the end and for a failure.
func is(doc []byte, i int, c byte) bool { return uint(i) < uint(len(doc)) && doc[i] == c }
