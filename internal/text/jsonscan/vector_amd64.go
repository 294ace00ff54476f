//go:build !purego

package jsonscan

import "golang.org/x/sys/cpu"

var hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPCLMULQDQ && cpu.X86.HasPOPCNT

// findEnds writes the position of each quote that ends a string, and returns what it met besides plain ASCII.
// doc must have from shortestVector to longestVector bytes, and ends the length that roomForEnds gives.
//
//go:noescape
func findEnds(doc []byte, ends []uint16) (met oddities)

// outline checks the grammar of a document whose last byte is a closing bracket, and in which findEnds met no broken
// string. It writes the spots that the sieve lets through, after two that are reserved, and returns their number
// with those two. It returns zero if the document is not valid or the spots do not fit. A nil sieve lets none through.
//
//go:noescape
func outline(doc []byte, ends []uint16, spots []spot, sieve *sieve, met oddities) int
