package jsonscan

import "strings"

// Pointer returns the JSON pointer that leads through these names.
func Pointer(names ...string) string {
	var pointer string
	for _, name := range names {
		pointer += "/" + pointerEscapes.Replace(name)
	}
	return pointer
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")
