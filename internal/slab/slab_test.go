package slab

import "testing"

func TestPlacesAreUsedAgain(t *testing.T) {
	s := New[string]()
	first, second := s.Add("first"), s.Add("second")
	if first == 0 || second == 0 || first == second {
		t.Fatalf("ids %d and %d", first, second)
	}
	s.Remove(first)
	if s.Len() != 1 || *s.At(first) != "" {
		t.Errorf("after Remove: %d values, and the place holds %q", s.Len(), *s.At(first))
	}
	if third := s.Add("third"); third != first || *s.At(second) != "second" || s.Cap() != 3 {
		t.Errorf("the third value got id %d in %+v", third, s)
	}
}
