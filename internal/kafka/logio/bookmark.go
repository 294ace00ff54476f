package logio

import "slices"

// Bookmark is a place between two chunks of one fetch. It holds no memory but the fetch's.
type Bookmark struct {
	at              ReadPoint
	batches, unread []byte
	aborted         []abortedTransaction
	batch           openBatch
}

// Offset is where the chunk after the bookmark begins.
func (b *Bookmark) Offset() int64 { return b.at.Offset }

// Bookmark returns the place of the next chunk. Within a batch that has to be decompressed, there is none.
func (d *Decoder) Bookmark() (Bookmark, bool) {
	b := Bookmark{at: d.at, batches: d.batches, aborted: slices.Clone(d.aborted), batch: d.batch}
	if d.batch.size > 0 {
		b.unread = d.contents.unread
	}
	return b, d.fault == nil && !d.waiting && (d.batch.size == 0 || !d.batch.old && !d.contents.compressed)
}

// Resume is Start, from an offset that is not before a bookmark of the same fetch. It goes through nothing before that
// bookmark again.
func (d *Decoder) Resume(f *Fetch, b *Bookmark, offset int64) {
	d.Start(f)
	d.at, d.batches, d.aborted, d.batch = ReadPoint{Offset: offset, LeaderEpoch: b.at.LeaderEpoch}, b.batches, slices.Clone(b.aborted), b.batch
	d.contents.unread = b.unread
}
