package config

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config/setting"
)

// fault is what is wrong at a key. Its text reads on from the key's name.
type fault struct {
	at   key
	text string
}

func bad(at key, format string, args ...any) *fault {
	return &fault{at, fmt.Sprintf(format, args...)}
}

func (f *fault) Error() string {
	if strings.HasPrefix(f.text, ":") {
		return f.at.String() + f.text
	}
	return f.at.String() + " " + f.text
}

// validator is a table that checks and tidies itself, once its keys are bound.
type validator interface{ validate(at key) *fault }

// binder copies a parsed document into the Config.
type binder struct {
	dir         string
	places      places
	secretFiles []string
	// secretVariables leaves out those that are only handed to an agent.
	secretVariables []string
}

// show words a value for an error.
func show(value any) string {
	switch value := value.(type) {
	case string:
		return strconv.Quote(events.Cut(value, 80))
	case []any:
		return "a list"
	case map[string]any:
		return "a table"
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < 1e15 {
			return fmt.Sprintf("%.1f", value)
		}
	}
	return fmt.Sprint(value)
}

func (b *binder) bind(to reflect.Value, value any, at key, tag reflect.StructTag) *fault {
	wrong := func(fix string) *fault { return bad(at, "is %s; %s", show(value), fix) }
	text, isText := value.(string)
	whole, isWhole := value.(int64)
	switch target := to.Addr().Interface().(type) {
	case *any: // a shape that the section's user checks
		*target = value
	case *Secret:
		return b.secret(target, value, at)
	case *Account:
		if isWhole {
			text = strconv.FormatInt(whole, 10)
		}
		*target = Account(strings.TrimSpace(text))
		if *target == "" || strings.HasPrefix(text, "@") && !matrixUser().MatchString(string(*target)) {
			return wrong("give the account's id, as text or a whole number, and not its handle; on Matrix that is @NAME:SERVER")
		}
	case *Script:
		if !isText {
			return b.list(to, value, at, tag)
		}
		*target = shellScript(text)
	case *Duration:
		var ok bool
		*target, ok = parseDuration(text)
		if !ok && (tag.Get("is") != "zero" || !isNoTime(value)) {
			return wrong(`give a time above zero with its unit, like "30s", "10m", "1h30m" or "7d"`)
		}
	case *Size:
		if isWhole {
			text = strconv.FormatInt(whole, 10)
		}
		var ok bool
		*target, ok = parseSize(text)
		if !ok || *target == 0 && tag.Get("is") != "zero" {
			return wrong(`give a size above zero, like "4MiB", "1.5 GB" or a number of bytes`)
		}
	case *Cap:
		var ok bool
		*target, ok = parseCap(value)
		if !ok {
			return wrong(`give US dollars above zero, without quotes, like 20 or 7.50, or else "none"`)
		}
	case *bool:
		var ok bool
		*target, ok = value.(bool)
		if !ok {
			return wrong("write true or false, without quotes")
		}
	case *float64:
		number, ok := value.(float64)
		*target = number + float64(whole)
		if !ok && !isWhole || !(*target >= 0) || math.IsInf(number, 0) {
			return wrong("give a number of 0 or more, without quotes, like 2.50")
		}
	case *int, *int64, *ShardCount:
		least := int64(1)
		if tag.Get("is") == "zero" {
			least = 0
		}
		if !isWhole || whole < least || to.OverflowInt(whole) {
			return wrong(fmt.Sprintf("give a whole number of %d or more, without quotes", least))
		}
		to.SetInt(whole)
	default:
		switch to.Kind() {
		case reflect.String:
			return b.text(to, value, at, tag)
		case reflect.Slice:
			return b.list(to, value, at, tag)
		}
		if isText && holdsSecret(to.Type()) {
			return bad(at, "is text; make it a table, like [%s]", at)
		}
		table, ok := value.(map[string]any)
		if !ok {
			return wrong(fmt.Sprintf("make it a table, like [%s]", at))
		}
		return b.table(to, table, at)
	}
	return nil
}

func (b *binder) text(to reflect.Value, value any, at key, tag reflect.StructTag) *fault {
	text, ok := value.(string)
	if list := tag.Get("oneof"); list != "" && (!ok || !slices.Contains(strings.Split(list, ","), text)) {
		return bad(at, `is %s; use one of "%s"`,
			show(value), strings.ReplaceAll(strings.TrimPrefix(list, ","), ",", `", "`))
	}
	if !ok {
		return bad(at, "is %s; give text, in quotes", show(value))
	}
	// Left relative, a program would be looked for in the workspace, which agents write to.
	program := tag.Get("is") == "argv" && at[len(at)-1] == 0 &&
		strings.ContainsAny(text, `/\`) && !strings.HasPrefix(text, "{")
	later := tag.Get("below") != "" && strings.HasPrefix(text, tag.Get("below"))
	if text != "" && !later && (program || tag.Get("is") == "path") {
		if strings.HasPrefix(text, "env:") || strings.HasPrefix(text, "file:") {
			return bad(at, "is %s, but env: and file: are only for secrets; give the path itself", show(value))
		}
		var err error
		if text, err = setting.Absolute(b.dir, text); err != nil {
			return bad(at, "is %s; %v", show(value), err)
		}
	}
	to.SetString(text)
	return nil
}

func (b *binder) list(to reflect.Value, value any, at key, tag reflect.StructTag) *fault {
	items, ok := value.([]any)
	switch {
	case !ok && to.Type().Elem().Kind() == reflect.Struct:
		return bad(at, "is %s; begin each entry with [[%s]], in double brackets", show(value), at)
	case !ok && tag.Get("is") == "argv":
		return bad(at, `is %s; give a list with each word apart, like ["my-agent", "--acp"]`, show(value))
	case !ok:
		return bad(at, `is %s; give a list, like ["a", "b"]`, show(value))
	}
	to.Set(reflect.MakeSlice(to.Type(), len(items), len(items)))
	for i, item := range items {
		if text, ok := item.(string); ok && strings.TrimSpace(text) == "" && (i == 0 || tag.Get("is") != "argv") {
			return bad(at.with(i), "is empty; fill it in or remove it")
		}
		if f := b.bind(to.Index(i), item, at.with(i), tag); f != nil {
			return f
		}
	}
	return nil
}

// table fills a struct or a map in the file's order, so the first fault is the
// one reported.
func (b *binder) table(to reflect.Value, table map[string]any, at key) *fault {
	offsets := map[string]int{}
	for name := range table {
		offsets[name] = b.places.offset(at.with(name))
	}
	names := slices.SortedFunc(maps.Keys(table), func(x, y string) int { return cmp.Compare(offsets[x], offsets[y]) })
	if to.Kind() == reflect.Map {
		to.Set(reflect.MakeMap(to.Type()))
	}
	for _, name := range names {
		var f *fault
		if to.Kind() == reflect.Map {
			entry := reflect.New(to.Type().Elem()).Elem()
			f = b.bind(entry, table[name], at.with(name), "")
			to.SetMapIndex(reflect.ValueOf(name), entry)
		} else if field, known := fields(to.Type())[name]; known {
			f = b.bind(to.FieldByIndex(field.Index), table[name], at.with(name), field.Tag)
		} else {
			f = unknown(to.Type(), at, name)
		}
		if f != nil {
			return f
		}
	}
	if v, ok := to.Addr().Interface().(validator); ok {
		return v.validate(at)
	}
	if commands, ok := to.Addr().Interface().(*Commands); ok {
		return validateCommands(commands, at)
	}
	return nil
}
