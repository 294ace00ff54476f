package shape

import "sync"

// Scan is an envelope that has been read once for several shapes, so that a further shape costs no further pass.
type Scan struct {
	finder   *finder
	pool     *sync.Pool
	envelope scanned
	valid    bool
}

// NewScan reads an envelope for one or more shapes, of which none is nil. The scan must be closed.
func NewScan(envelope []byte, shapes ...*Shape) Scan {
	var s Scan
	s.finder, s.pool = finderFor(shapes)
	if len(shapes) > 1 {
		s.finder.memo.open()
	}
	s.envelope, s.valid = s.finder.scan(envelope, 0)
	return s
}

// Close leaves the results valid.
func (s Scan) Close() {
	s.finder.memo.forget()
	s.pool.Put(s.finder)
}

// Apply is [Shaper.Apply] for the shape of that index, but maxBytes limits fields too.
func (s Scan) Apply(sh *Shaper, index, maxBytes int) ([]byte, error) {
	if maxBytes <= 0 {
		return nil, ErrTooLarge
	}
	f := s.finder
	f.ids, f.maxBytes, f.over = f.all[f.starts[index]:], maxBytes, false
	if shape := f.shapes[index]; shape.IsTemplate() {
		sh.result = f.fill(sh.result[:0], s.envelope, shape.pieces)
	} else {
		sh.result = f.appendEnvelope(sh.result[:0], s.envelope, s.valid, shape.data)
	}
	if f.over || len(sh.result) > maxBytes {
		return nil, ErrTooLarge
	}
	return sh.result, nil
}

// fits reports whether the result may grow to that size. After one refusal nothing does.
func (f *finder) fits(size int) bool {
	f.over = f.over || size > f.maxBytes
	return !f.over
}
