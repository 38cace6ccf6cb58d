package tools

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestPortableSchemas(t *testing.T) {
	parse := func(text []byte) (schema object) {
		if err := json.Unmarshal(text, &schema); err != nil {
			t.Fatal(err)
		}
		return schema
	}
	for _, c := range []struct{ name, given, want string }{
		{"none", `null`, `{"type":"object","properties":{}}`},
		{"a plain one",
			`{"type":"object","properties":{"a":{"enum":[1]}},"required":["a"],"additionalProperties":false}`,
			`{"type":"object","properties":{"a":{"enum":[1]}},"required":["a"],"additionalProperties":false}`},
		{"a choice",
			`{"oneOf":[{"properties":{"k":{"const":1},"a":{}},"required":["k","a"]},
			           {"properties":{"k":{"const":2},"a":{}},"required":["k"]}],"additionalProperties":false}`,
			`{"type":"object","properties":{"k":{"anyOf":[{"const":1},{"const":2}]},"a":{}},"required":["k"]}`},
		{"all of a reference and more",
			`{"allOf":[{"$ref":"#/$defs/a~1b"},{"required":["c"]}],"$defs":{"a/b":{"properties":{"c":{}}}}}`,
			`{"type":"object","properties":{"c":{}},"required":["c"],"$defs":{"a/b":{"properties":{"c":{}}}}}`},
		{"a reference to itself",
			`{"$ref":"#/$defs/a","$defs":{"a":{"anyOf":[{"$ref":"#/$defs/a"},{"$ref":"#/$defs/a"}]}}}`,
			`{"type":"object","properties":{},"$defs":{"a":{"anyOf":[{"$ref":"#/$defs/a"},{"$ref":"#/$defs/a"}]}}}`},
		{"arrays, and a value that looks like one",
			`{"required":null,"properties":{"a":{"type":["array","null"],"default":{"type":"array"}},"b":true}}`,
			`{"type":"object","properties":{"a":{"type":["array","null"],"default":{"type":"array"},"items":{}},"b":true}}`},
	} {
		got, err := json.Marshal(portable(parse([]byte(c.given))))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(parse([]byte(c.want)), parse(got)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
}
