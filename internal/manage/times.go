package manage

import "time"

// RFC 3339, and how YAML, SQL and date(1) write the same. Each has a zone, so none is ambiguous.
var timeLayouts = []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z0700"}

// ParseTime reads a time that a person wrote.
func ParseTime(text string) (time.Time, bool) {
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// normalizeTimes rewrites start_from and seek.to as a record must have them, if ParseTime can read them.
func (f fields) normalizeTimes() {
	f.normalizeTime("start_from")
	if seek, err := parseFields(f[fieldSeek]); err == nil {
		seek.normalizeTime("to")
		f[fieldSeek] = seek.encode()
	}
}

func (f fields) normalizeTime(name string) {
	if t, ok := ParseTime(f.text(name)); ok {
		f.setText(name, t.Format(time.RFC3339Nano))
	}
}
