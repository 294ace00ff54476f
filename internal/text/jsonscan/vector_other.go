//go:build !amd64 || purego

package jsonscan

const hasVectors = false

func findEnds([]byte, []uint16) oddities { return brokenString }

func outline([]byte, []uint16, []spot, *sieve, oddities) int { return 0 }
