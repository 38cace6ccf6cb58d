package config

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/lazy"
)

// Duration is a time written like "30m" or "7d".
type Duration time.Duration

// Std converts d.
func (d Duration) Std() time.Duration { return time.Duration(d) }

// String gives d as the file would have it.
func (d Duration) String() string {
	text := strings.Replace(d.Std().String(), "m0s", "m", 1)
	return strings.Replace(text, "h0m", "h", 1)
}

var (
	durationForm = lazy.Regexp(`^(\d+(\.\d+)? ?[a-zµ]+ ?)+$`)
	days         = lazy.Regexp(`[\d.]+d`)
)

// plainSpaces allows for the no-break space that a number and its unit have when pasted from a page.
func plainSpaces(text string) string { return strings.Join(strings.Fields(text), " ") }

func parseDuration(text string) (Duration, bool) {
	text = plainSpaces(text)
	if !durationForm().MatchString(text) {
		return 0, false
	}
	d, err := time.ParseDuration(days().ReplaceAllStringFunc(strings.ReplaceAll(text, " ", ""), func(part string) string {
		n, _ := strconv.ParseFloat(strings.TrimSuffix(part, "d"), 64) // Too many digits give +Inf, which is refused.
		return strconv.FormatFloat(n*24, 'f', -1, 64) + "h"
	}))
	return Duration(d), err == nil && d > 0
}

// isNoTime reports whether a value is 0, with or without a unit.
func isNoTime(value any) bool {
	return value == int64(0) || slices.Contains([]any{"0", "0s", "0m", "0h", "0d"}, value)
}

// Size is a number of bytes, written like "4MiB", "25 MB" or 1024.
type Size int64

// String gives s in the largest binary unit that divides it.
func (s Size) String() string {
	unit := "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if s == 0 || s%1024 != 0 {
			break
		}
		s = s / 1024
		unit = larger
	}
	return strconv.FormatInt(int64(s), 10) + unit
}

var (
	sizeForm  = lazy.Regexp(`^(\d+(?:\.\d+)?)\s*([a-z]*)$`)
	sizeUnits = map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
)

func parseSize(text string) (Size, bool) {
	m := sizeForm().FindStringSubmatch(strings.ToLower(plainSpaces(text)))
	if m == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(m[1], 64)
	unit := sizeUnits[m[2]]
	if err != nil || unit == 0 || n*unit > 1<<53 || unit == 1 && strings.Contains(m[1], ".") {
		return 0, false
	}
	return Size(math.Round(n * unit)), true
}
