// Package filters decides which payloads a route acts on. A malformed filter
// is an error when it is read, and never a silent match or miss.
package filters

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/edges/webhook/payloads"
)

// Filter returns "" for a payload that passes, and otherwise the condition that it fails.
type Filter func(payloads.Payload) (unmet string)

const operators = "equals, not_equals, in, contains, regex, exists or missing"

// Parse reads a filter, or a list of which all must pass, from decoded TOML.
// at is its key, for errors, which count positions from 1. nil passes everything.
func Parse(at string, source any) (Filter, error) {
	if source == nil {
		source = []any{}
	}
	c, err := parse(at, source)
	return c.unmet, err
}

type condition struct {
	words string
	unmet Filter
}

func holding(words string, holds func(payloads.Payload) bool) condition {
	return condition{words, func(p payloads.Payload) string {
		if holds(p) {
			return ""
		}
		return words
	}}
}

func all(parts []condition) condition {
	return condition{join(parts, " and "), func(p payloads.Payload) string {
		for _, part := range parts {
			if unmet := part.unmet(p); unmet != "" {
				return unmet
			}
		}
		return ""
	}}
}

func join(parts []condition, with string) string {
	var words []string
	for _, part := range parts {
		words = append(words, part.words)
	}
	if len(words) == 1 {
		return words[0]
	}
	return "(" + strings.Join(words, with) + ")"
}

func parse(at string, source any) (condition, error) {
	if list, ok := source.([]any); ok {
		parts, err := parseEach(at, list)
		return all(parts), err
	}
	table, ok := source.(map[string]any)
	if !ok || len(table) == 0 {
		return condition{}, fmt.Errorf(`%s is not a filter; write one like { field = "action", equals = "opened" }`, at)
	}
	var parts []condition
	for _, name := range slices.Sorted(maps.Keys(table)) {
		var part condition
		var err error
		switch name {
		case "field":
			continue
		case "all", "any", "not":
			part, err = parseGroup(at+"."+name, name, table[name])
		default:
			if part, err = parseTest(table["field"], name, table[name]); err != nil {
				err = fmt.Errorf("%s.%s %w", at, name, err)
			}
		}
		if err != nil {
			return condition{}, err
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		return condition{}, fmt.Errorf("%s has no test; add %s", at, operators)
	}
	return all(parts), nil
}

func parseEach(at string, list []any) (parts []condition, err error) {
	parts = make([]condition, len(list))
	for i := 0; i < len(list) && err == nil; i++ {
		parts[i], err = parse(fmt.Sprintf("%s[%d]", at, i+1), list[i])
	}
	return parts, err
}

func parseGroup(at, kind string, source any) (condition, error) {
	list, isList := source.([]any)
	if isList && len(list) == 0 || !isList && kind == "any" {
		return condition{}, fmt.Errorf("%s needs a list of one or more filters", at)
	}
	if kind == "any" {
		parts, err := parseEach(at, list)
		return holding(join(parts, " or "), func(p payloads.Payload) bool {
			return slices.ContainsFunc(parts, func(c condition) bool { return c.unmet(p) == "" })
		}), err
	}
	inner, err := parse(at, source)
	if kind == "all" {
		return inner, err
	}
	return holding("not "+inner.words, func(p payloads.Payload) bool { return inner.unmet(p) != "" }), err
}

func parseTest(field any, operator string, operand any) (condition, error) {
	test, err := parseOperator(operator, operand)
	if err != nil {
		return condition{}, err
	}
	name, ok := field.(string)
	if !ok {
		return condition{}, errors.New(`needs a field beside it, like field = "action"`)
	}
	path, err := payloads.ParsePath(name)
	if err != nil {
		return condition{}, fmt.Errorf("has a bad field: %w", err)
	}
	return holding(fmt.Sprint(name, " ", operator, " ", operand), func(p payloads.Payload) bool { return test(p.Get(path)) }), nil
}

func parseOperator(operator string, operand any) (func(payloads.Value) bool, error) {
	switch operator {
	case "exists", "missing":
		want, ok := operand.(bool)
		if !ok {
			return nil, errors.New("takes true or false, without quotes")
		}
		return func(v payloads.Value) bool { return v.Exists() == (want == (operator == "exists")) }, nil
	case "equals", "not_equals":
		want, err := scalar(operand)
		return func(v payloads.Value) bool { return equal(v, want) == (operator == "equals") }, err
	case "contains":
		want, err := scalar(operand)
		return func(v payloads.Value) bool {
			return v.Scalar() && strings.Contains(textOf(v), want) ||
				slices.ContainsFunc(v.Members(), func(m payloads.Value) bool { return equal(m, want) })
		}, err
	case "in":
		list, ok := operand.([]any)
		if !ok {
			return nil, errors.New(`takes a list, like ["a", "b"]`)
		}
		var err error
		wants := make([]string, len(list))
		for i := 0; i < len(list) && err == nil; i++ {
			wants[i], err = scalar(list[i])
		}
		return func(v payloads.Value) bool {
			return slices.ContainsFunc(wants, func(want string) bool { return equal(v, want) })
		}, err
	case "regex":
		source, ok := operand.(string)
		if !ok {
			return nil, errors.New("takes a regular expression, in single quotes")
		}
		pattern, err := regexp.Compile(norm.NFC.String(source))
		if err != nil {
			return nil, fmt.Errorf("is not valid: %w", err)
		}
		return func(v payloads.Value) bool { return v.Exists() && pattern.MatchString(textOf(v)) }, nil
	}
	return nil, fmt.Errorf("is an unknown key; use all, any, not, or field with %s", operators)
}

// textOf composes accents, which macOS may send apart from their letters.
func textOf(v payloads.Value) string { return norm.NFC.String(v.Text()) }

// equal compares as text, since a form has only strings. Strings are not trimmed.
func equal(v payloads.Value, want string) bool {
	text := textOf(v)
	return v.Scalar() && (text == want || v.Key() == want && want != "" && text == strings.TrimSpace(text))
}

func scalar(operand any) (string, error) {
	switch v := operand.(type) {
	case string, int64, bool:
		return norm.NFC.String(fmt.Sprint(v)), nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	}
	return "", errors.New("takes text, a number, true or false")
}
