package events

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"time"
)

// Bodies are read by a fast decoder, which lets through a few things that the
// standard one does not. These checks find them; a false alarm costs only time.

// mayBeDeep guards the stack, since the fast decoder sets no limit on nesting.
func mayBeDeep(data []byte) bool {
	const depth = 9_000
	return len(data) > depth && bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > depth
}

// hasLongNumber finds digits enough for an integer to wrap around.
func hasLongNumber(data []byte) bool {
	const long = 19
	digit := func(i int) bool { return i >= 0 && i < len(data) && data[i]-'0' <= 9 }
	for i := 0; i < len(data); i += long { // No long number fits between two steps.
		from, to := i, i
		for digit(to) {
			to++
		}
		for to > i && digit(from-1) {
			from--
		}
		if to-from >= long && (from == 0 || !strings.ContainsRune(`"abcdf`, rune(data[from-1]))) { // and not part of a hash
			return true
		}
	}
	return false
}

// hasOddTime finds a time in UTC with wrong separators, and a zone, such as
// +24:00, that can be read but not written.
func hasOddTime(data []byte) bool {
	for rest := data; ; {
		before, after, found := bytes.Cut(rest, []byte(`Z"`))
		if !found {
			break
		}
		text := rest[bytes.LastIndexByte(before, '"')+1 : len(before)+1]
		// The fast decoder checks all but the separators. An id that ends in Z has no year.
		if len(text) >= len("2006-01-02T15:04:05Z") && len(text) <= len(time.RFC3339Nano) &&
			string([]byte{text[4], text[7], text[10], text[13], text[16]}) != "--T::" && len(bytes.Trim(text[:4], "0123456789")) == 0 {
			return true
		}
		rest = after
	}
	return bytes.Contains(data, []byte("+24:")) || bytes.Contains(data, []byte("-24:")) || bytes.Contains(data, []byte(`:60"`))
}

// recheck fails unless the standard library can read the event and write it out.
func recheck(e Event) error {
	if _, unknown := e.Body.(Unrecognised); !unknown {
		if err := json.Unmarshal(e.data, reflect.New(reflect.TypeOf(e.Body)).Interface()); err != nil {
			return err
		}
	}
	_, err := json.Marshal([]any{e.Time, e.Body})
	return err
}
