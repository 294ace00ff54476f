package shape

import (
	"cmp"
	"slices"
	"sync"

	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
)

// finder locates the paths of the shapes of one envelope at a time. A jsonscan.Paths and a scanner's buffers take tens of kilobytes, too
// much for each subscription or stream to have its own, so finders are pooled and each keeps the paths that it has met.
type finder struct {
	paths *jsonscan.Paths
	known map[string]jsonscan.PathID

	shapes []*Shape
	// all has the IDs of the paths of each shape in turn, and starts says where those of each begin.
	all    []jsonscan.PathID
	starts []int
	// ids is the part of all for the shape that is being applied.
	ids []jsonscan.PathID
	// maxBytes is the limit for that shape, and over is set once the result would pass it.
	maxBytes int
	over     bool
	// scanners has one for the envelope, and one for each * on the way to a value.
	scanners [maxSegments]jsonscan.Scanner
	// members is a stack, with the kept members of each object that is being written.
	members []member
	memo    memo
}

// Past this many paths a finder starts afresh, as each one that the current shapes do not need may slow a scan.
const maxKnownPaths = 1024

// Finders that know many paths are kept apart. So they slow no other scan, are not made to forget what the next event
// needs again, and are let go with their subscriptions.
var (
	narrowFinders = sync.Pool{New: func() any { return new(finder) }}
	wideFinders   = sync.Pool{New: func() any { return new(finder) }}
)

// finderFor returns a prepared finder, and the pool that it goes back to.
func finderFor(shapes []*Shape) (*finder, *sync.Pool) {
	pool := &narrowFinders
	if segmentsOf(shapes) > maxKnownPaths/2 {
		pool = &wideFinders
	}
	f := pool.Get().(*finder)
	f.prepare(shapes...)
	return f, pool
}

func segmentsOf(shapes []*Shape) (n int) {
	for _, s := range shapes {
		n += s.segments
	}
	return n
}

func (f *finder) prepare(shapes ...*Shape) {
	if slices.Equal(f.shapes, shapes) {
		return
	}
	if f.paths == nil || f.paths.Len() > max(maxKnownPaths, 2*segmentsOf(shapes)) {
		f.paths, f.known = jsonscan.NewPaths(), make(map[string]jsonscan.PathID)
	}
	clear(f.shapes)
	f.shapes, f.all, f.starts = append(f.shapes[:0], shapes...), f.all[:0], f.starts[:0]
	for _, s := range shapes {
		f.starts = append(f.starts, len(f.all))
		for _, path := range s.paths {
			id, ok := f.known[path]
			if !ok {
				id = f.paths.Add(path)
				f.known[path] = id
			}
			f.all = append(f.all, id)
		}
	}
}

// scanned is a document, and the level of the scanner that has read it.
type scanned struct {
	text  []byte
	level int
	// If recalled is set, found stands in for that scanner. It is sorted by path.
	found    []jsonscan.Value
	recalled bool
}

func (f *finder) scan(text []byte, level int) (doc scanned, valid bool) {
	return scanned{text: text, level: level}, f.scanners[level].Scan(text, f.paths) == nil
}

// find returns where a document has the path of that index, or nil.
func (f *finder) find(doc scanned, path int) *jsonscan.Value {
	if !doc.recalled {
		return f.scanners[doc.level].At(f.ids[path])
	}
	at, ok := slices.BinarySearchFunc(doc.found, f.ids[path], func(v jsonscan.Value, id jsonscan.PathID) int { return cmp.Compare(v.Path, id) })
	if !ok {
		return nil
	}
	return &doc.found[at]
}
