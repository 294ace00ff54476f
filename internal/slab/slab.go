// Package slab stores values in one slice and names them by number. Structures linked by such numbers
// are compact, and hold no pointers for the garbage collector to follow.
package slab

// ID names a value in a slab. Add never returns zero, so zero can stand for "none".
type ID int32

// Slab holds values of one type. The place of a removed value is used again.
type Slab[T any] struct {
	values []T
	free   []ID
}

// New returns an empty slab. Its value at ID zero is there from the start, to serve as a root or a sentinel.
func New[T any]() Slab[T] { return Slab[T]{values: make([]T, 1)} }

// Add stores v and returns its ID.
func (s *Slab[T]) Add(v T) ID {
	if last := len(s.free) - 1; last >= 0 {
		id := s.free[last]
		s.free = s.free[:last]
		s.values[id] = v
		return id
	}
	s.values = append(s.values, v)
	return ID(len(s.values) - 1)
}

// At returns the value with the given ID. The pointer is valid until the next Add.
func (s *Slab[T]) At(id ID) *T { return &s.values[id] }

// Remove frees an ID that Add returned.
func (s *Slab[T]) Remove(id ID) {
	var zero T
	s.values[id] = zero
	s.free = append(s.free, id)
}

// Len counts the values added and not removed.
func (s *Slab[T]) Len() int { return len(s.values) - 1 - len(s.free) }

// Cap returns a number above every ID in use.
func (s *Slab[T]) Cap() int { return len(s.values) }
