package shape

import (
	"sync"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// finder locates the paths of one shape at a time. A jsonscan.Paths and a scanner's buffers take tens of kilobytes, too
// much for each subscription or stream to have its own, so finders are pooled and each keeps the paths that it has met.
type finder struct {
	paths *jsonscan.Paths
	known map[string]jsonscan.PathID

	shape *Shape
	// ids has the ID of each of shape.paths.
	ids []jsonscan.PathID
	// scanners has one for the envelope, and one for each * on the way to a value.
	scanners [maxSegments]jsonscan.Scanner
	// members is a stack, with the kept members of each object that is being written.
	members []member
}

// Past this many paths a finder starts afresh, as each one that the current shape does not need may slow a scan.
const maxKnownPaths = 1024

var finders = sync.Pool{New: func() any { return new(finder) }}

func (f *finder) prepare(s *Shape) {
	if f.shape == s {
		return
	}
	if f.paths == nil || f.paths.Len() > maxKnownPaths {
		f.paths, f.known = jsonscan.NewPaths(), make(map[string]jsonscan.PathID)
	}
	f.shape, f.ids = s, f.ids[:0]
	for _, path := range s.paths {
		id, ok := f.known[path]
		if !ok {
			id = f.paths.Add(path)
			f.known[path] = id
		}
		f.ids = append(f.ids, id)
	}
}

// scanned is a document, and the level of the scanner that has read it.
type scanned struct {
	text  []byte
	level int
}

func (f *finder) scan(text []byte, level int) (doc scanned, valid bool) {
	return scanned{text, level}, f.scanners[level].Scan(text, f.paths) == nil
}

// find returns where a document has the path of that index, or nil.
func (f *finder) find(doc scanned, path int) *jsonscan.Value {
	return f.scanners[doc.level].At(f.ids[path])
}
