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

// object is where the time goes. It tries the compact form first at every step and passes plain strings in
// line, so that the usual member costs no call.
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
		if !is(doc, i, '"') {
			if i = skipSpace(doc, i); !is(doc, i, '"') {
				return failure(InvalidJSON, i)
			}
		}
		var path PathID
		key := i + 1
		if i = skipPlainWords(doc, key); is(doc, i, '"') {
			if wanted != 0 && wanted&keyBit(doc[key], i-key) != 0 {
				path = s.childByKey(at, doc[key:i], false)
			}
			i++
		} else if i = finishString(doc, i); i < 0 {
			return i
		} else if wanted != 0 {
			path = s.childByKey(at, doc[key:i-1], true)
		}

		if !is(doc, i, ':') {
			if i = skipSpace(doc, i); !is(doc, i, ':') {
				return failure(InvalidJSON, i)
			}
		}
		i++

		switch {
		case path != 0:
			i = s.named(doc, skipSpace(doc, i), depth+1, path, at)
		case !is(doc, i, '"'):
			i = s.value(doc, skipSpace(doc, i), depth+1, unnamed)
		default:
			if i = skipPlainWords(doc, i+1); is(doc, i, '"') {
				i++
			} else {
				i = finishString(doc, i)
			}
		}

		if !is(doc, i, ',') {
			if i = skipSpace(doc, i); !is(doc, i, ',') {
				return closeWith(doc, i, '}')
			}
		}
		i++
	}
}

func (s *Scanner) array(doc []byte, i, depth int, at int32) int {
	if depth == MaxDepth {
		return failure(TooDeep, i)
	}
	indexed := at != unnamed && s.node(at).indexes > 0
	if i = skipSpace(doc, i+1); is(doc, i, ']') {
		return i + 1
	}
	for index := 0; ; index++ {
		var path PathID
		if indexed {
			path = s.childByIndex(at, index)
		}
		if path != 0 {
			i = s.named(doc, i, depth+1, path, at)
		} else {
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
