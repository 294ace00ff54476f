package manage

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/eep-stream/eep-stream/internal/state/table"
	"github.com/eep-stream/eep-stream/internal/text/jsonscan"
	"github.com/eep-stream/eep-stream/state"
)

// fieldsWithVariables are those in which ${NAME} is filled in. Anywhere else it is plain text.
var fieldsWithVariables = []string{fieldURL, fieldSecret, fieldPreviousSecret, fieldHeaders, fieldOAuth2, fieldTLS}

var variable = regexp.MustCompile(`\$\$\{|\$\{(?:[A-Za-z_][A-Za-z0-9_]*\})?`)

// FillVariables replaces each ${NAME} in a valid JSON object with what lookUp has for it, as text, and $${ with ${.
// No problem repeats a value.
func FillVariables(object []byte, lookUp func(name string) (string, bool)) (filled []byte, problems []*state.Problem) {
	f, err := parseFields(object)
	if err != nil {
		return object, nil // Declare says what is wrong
	}
	for _, field := range fieldsWithVariables {
		if !f.has(field) {
			continue
		}
		f[field] = jsonscan.Respell(f[field], func(pointer, text string) string {
			return variable.ReplaceAllStringFunc(text, func(written string) string {
				value, fault := valueOf(written, lookUp)
				if fault != "" {
					problems = append(problems, table.Invalid("/"+field+pointer, fault))
				}
				return value
			})
		})
	}
	return f.encode(), problems
}

// VariablesIn returns the pointers of the values that FillVariables would need the environment for.
func VariablesIn(object []byte) (pointers []string) {
	_, unset := FillVariables(object, func(string) (string, bool) { return "", false })
	for _, problem := range unset {
		pointers = append(pointers, problem.Pointer)
	}
	return slices.Compact(pointers)
}

func valueOf(written string, lookUp func(name string) (string, bool)) (value, fault string) {
	switch written {
	case "$${":
		return "${", ""
	case "${":
		return "", "has a ${ that begins no variable: write ${NAME}, with only letters, digits and _, or $${ for the text itself"
	}
	name := written[len("${") : len(written)-len("}")]
	switch value, set := lookUp(name); {
	case !set:
		return "", "the environment variable " + name + " is not set: export it, or write $${ for the text itself"
	case !utf8.ValidString(value):
		return "", "the environment variable " + name + " is not UTF-8: set it to text"
	default:
		return value, ""
	}
}

// escapeVariables is the reverse of FillVariables.
func (f fields) escapeVariables() {
	for _, field := range fieldsWithVariables {
		if f.has(field) {
			f[field] = jsonscan.Respell(f[field], func(_, text string) string { return strings.ReplaceAll(text, "${", "$${") })
		}
	}
}

// dropUnfilled takes out what only apply can make valid, for a reader that needs no endpoint.
func (f fields) dropUnfilled() {
	delete(f, fieldExpiresAt)
	for _, field := range fieldsWithVariables {
		if strings.Contains(string(f[field]), "${") && f.alone(field).check() != nil {
			delete(f, field)
		}
	}
	for _, place := range f.keptSecrets() {
		delete(f, place.field)
	}
}
