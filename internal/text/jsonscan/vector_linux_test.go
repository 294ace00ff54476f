package jsonscan

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

// The document lies against a page that cannot be read, so one byte too far ends the test.
func TestTheAssemblyReadsNothingOutsideTheDocument(t *testing.T) {
	page := os.Getpagesize()
	memory, err := syscall.Mmap(-1, 0, 3*page, syscall.PROT_NONE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Munmap(memory) }()
	readable := memory[page : 2*page]
	if err := syscall.Mprotect(readable, syscall.PROT_READ|syscall.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	var s Scanner
	paths := NewPaths()
	for _, path := range []string{"s", "n", "e", "o.b", "l.0.k", "last"} {
		paths.Add(path)
	}
	for cut := range len(everyKindOfValue) {
		for _, end := range []string{"}", "]", `"}`, `""}`, "}}"} {
			for _, padding := range []int{0, shortestVector} {
				doc := strings.Repeat(" ", padding) + everyKindOfValue[:cut] + end
				for _, place := range [][]byte{readable[:len(doc)], readable[page-len(doc):]} {
					copy(place, doc)
					checkScansAgree(t, &s, place, paths)
				}
			}
		}
	}
}
