package store

// Holder lets a public type share its store within this module, and export no name for that.
// The type embeds a Holder under an unexported alias, and Of reads it.
type Holder struct{ store *Store }

// Hold returns a Holder of s.
func Hold(s *Store) Holder { return Holder{s} }

func (h Holder) heldStore() *Store { return h.store }

// Of returns the store of a value that embeds a Holder.
func Of(holder interface{ heldStore() *Store }) *Store { return holder.heldStore() }
