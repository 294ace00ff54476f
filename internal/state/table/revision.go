package table

// Revision returns the offset of a subscription's newest record, or -1 if it has none. Unlike Get, it allocates nothing.
func (t *Table) Revision(id string) int64 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	switch r := t.rows[id]; {
	case r == nil:
		return -1
	case r.open == nil:
		return r.record.offset
	case r.open.Record == nil:
		return -1
	default:
		return r.open.Record.Offset
	}
}
