package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/belay/belay/internal/lazy"
)

// key leads to a value, by names (string) and positions in lists (int).
type key []any

func (k key) with(steps ...any) key { return slices.Concat(k, steps) }

var bareKey = lazy.Regexp(`^[A-Za-z0-9_-]{1,64}$`)

// String counts positions from 1: approvals.rules[2].path.
func (k key) String() string {
	var b strings.Builder
	for _, step := range k {
		switch step := step.(type) {
		case int:
			fmt.Fprintf(&b, "[%d]", step+1)
		case string:
			if !bareKey().MatchString(step) {
				step = strconv.Quote(step)
			}
			b.WriteString("." + step)
		}
	}
	return strings.TrimPrefix(b.String(), ".")
}

// places maps keys to the offsets at which the file first has them.
type places map[string]int

// offset falls back on the enclosing table, for a key that is missing.
func (p places) offset(k key) int {
	for ; len(k) > 0; k = k[:len(k)-1] {
		if offset, ok := p[k.String()]; ok {
			return offset
		}
	}
	return 0
}

// locate indexes a document that is known to be valid.
func locate(text string) places {
	p := places{}
	lengths := map[string]int{}
	var parser unstable.Parser
	var table key
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			p.value(table, node)
			continue
		}
		table = nil
		for it := node.Key(); it.Next() && len(table) <= deepest; {
			table = p.note(table.with(string(it.Node().Data)), it.Node())
			if node.Kind == unstable.ArrayTable && it.IsLast() {
				lengths[table.String()]++
			}
			if n := lengths[table.String()]; n > 0 {
				table = p.note(table.with(n-1), it.Node())
			}
		}
	}
	return p
}

func (p places) note(k key, node *unstable.Node) key {
	if _, seen := p[k.String()]; !seen && node.Raw.Length > 0 {
		p[k.String()] = int(node.Raw.Offset)
	}
	return k
}

// deepest is further down than any known key.
const deepest = 16

func (p places) value(at key, node *unstable.Node) {
	if len(at) > deepest {
		return
	}
	switch node.Kind {
	case unstable.KeyValue:
		for it := node.Key(); it.Next() && len(at) <= deepest; {
			at = p.note(at.with(string(it.Node().Data)), it.Node())
		}
		p.value(at, node.Value())
	case unstable.InlineTable:
		for it := node.Children(); it.Next(); {
			p.value(at, it.Node())
		}
	case unstable.Array:
		for i, it := 0, node.Children(); it.Next(); i++ {
			p.value(p.note(at.with(i), it.Node()), it.Node())
		}
	}
}
