package tools

import (
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
)

// maxBranches bounds the work on a schema whose branches refer to each other.
const maxBranches = 256

// portable loosens a tool's schema until every vendor takes it. Its top is a
// plain object, and each array says what it holds. The tool's own server still
// checks the arguments, and its complaint goes to the model.
func portable(schema object) object {
	f := flattener{root: schema}
	top := f.flatten(schema)
	loose := object{}
	maps.Copy(loose, schema)
	for _, keyword := range []string{"oneOf", "anyOf", "allOf", "$ref", "enum", "not", "required"} {
		delete(loose, keyword)
	}
	if f.visited > 1 { // These would forbid what the branches add.
		delete(loose, "additionalProperties")
		delete(loose, "unevaluatedProperties")
	}
	loose["type"] = "object"
	loose["properties"] = top.schemas()
	if len(top.required) > 0 {
		loose["required"] = top.required
	}
	addItems(loose)
	return loose
}

// shape is what a schema says of an object: the forms that each property may
// have, and the properties that it always has.
type shape struct {
	forms    map[string][]any
	required []string
}

func (s *shape) allow(name string, forms ...any) {
	for _, form := range forms {
		if !slices.ContainsFunc(s.forms[name], func(had any) bool { return reflect.DeepEqual(had, form) }) {
			s.forms[name] = append(s.forms[name], form)
		}
	}
}

func (s *shape) require(names ...string) {
	for _, name := range names {
		if !slices.Contains(s.required, name) {
			s.required = append(s.required, name)
		}
	}
}

func (s *shape) schemas() object {
	properties := object{}
	for name, forms := range s.forms {
		properties[name] = forms[0]
		if len(forms) > 1 {
			properties[name] = object{"anyOf": forms}
		}
	}
	return properties
}

type flattener struct {
	root    object
	visited int
}

func (f *flattener) flatten(value any) shape {
	s := shape{forms: map[string][]any{}}
	schema, _ := value.(object)
	f.visited++
	if f.visited > maxBranches {
		return s
	}
	properties, _ := schema["properties"].(object)
	for name, form := range properties {
		s.allow(name, form)
	}
	for _, name := range listOf(schema["required"]) {
		if name, ok := name.(string); ok {
			s.require(name)
		}
	}
	if ref, ok := schema["$ref"].(string); ok {
		f.mergeChoice(&s, []any{f.resolve(ref)})
	}
	for _, branch := range listOf(schema["allOf"]) {
		f.mergeChoice(&s, []any{branch})
	}
	f.mergeChoice(&s, listOf(schema["oneOf"]))
	f.mergeChoice(&s, listOf(schema["anyOf"]))
	return s
}

// mergeChoice allows what any of the branches allows, and requires what all of them require.
func (f *flattener) mergeChoice(s *shape, branches []any) {
	var common []string
	for i, branch := range branches {
		other := f.flatten(branch)
		for name, forms := range other.forms {
			s.allow(name, forms...)
		}
		if i == 0 {
			common = other.required
		}
		common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(other.required, name) })
	}
	s.require(common...)
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// resolve follows a reference within the schema. Any other leads to nothing.
func (f *flattener) resolve(ref string) any {
	address, err := url.Parse(ref)
	if err != nil || !strings.HasPrefix(ref, "#/") {
		return nil
	}
	var value any = f.root
	for key := range strings.SplitSeq(address.Fragment[1:], "/") {
		parent, _ := value.(object)
		value = parent[pointerEscapes.Replace(key)]
	}
	return value
}

func listOf(value any) []any {
	list, _ := value.([]any)
	return list
}

// addItems lets each array that does not say what it holds hold anything.
func addItems(value any) {
	for _, item := range listOf(value) {
		addItems(item)
	}
	schema, _ := value.(object)
	if schema["items"] == nil && (schema["type"] == "array" || slices.Contains(listOf(schema["type"]), "array")) {
		schema["items"] = object{}
	}
	for _, keyword := range []string{"items", "prefixItems", "additionalProperties", "oneOf", "anyOf", "allOf"} {
		if inner := schema[keyword]; inner != nil {
			addItems(inner)
		}
	}
	for _, keyword := range []string{"properties", "patternProperties", "$defs", "definitions"} {
		named, _ := schema[keyword].(object)
		for _, inner := range named {
			addItems(inner)
		}
	}
}
