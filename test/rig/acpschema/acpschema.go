// Package acpschema checks ACP messages against the definition for their own
// method. The protocol's root schema is no use for that: it accepts nonsense.
package acpschema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	_ "github.com/coder/acp-go-sdk" // Its module has the schema.
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Params checks the parameters of a request or notification.
func Params(method string, value []byte) error { return check(key{method, false}, value) }

// Result checks the result of a request.
func Result(method string, value []byte) error { return check(key{method, true}, value) }

// Error checks the error of a response.
func Error(value []byte) error { return check(key{}, value) }

type key struct {
	method string
	result bool
}

// schemas has each method's stable definition, if it has one, and its unstable one.
var schemas = sync.OnceValues(func() (map[key][]*jsonschema.Schema, error) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/coder/acp-go-sdk").Output()
	if err != nil {
		return nil, fmt.Errorf("finding the ACP SDK's module: %w", err)
	}
	all, compiler := map[key][]*jsonschema.Schema{}, jsonschema.NewCompiler()
	for _, name := range []string{"schema.json", "schema.unstable.json"} {
		var root struct {
			Defs map[string]struct {
				Method string `json:"x-method"`
			} `json:"$defs"`
		}
		path := filepath.Join(string(bytes.TrimSpace(dir)), "schema", name)
		data, err := os.ReadFile(path)
		if err := errors.Join(err, json.Unmarshal(data, &root)); err != nil {
			return nil, err
		}
		for def, about := range root.Defs {
			if about.Method == "" && def != "Error" {
				continue
			}
			schema, err := compiler.Compile(path + "#/$defs/" + def)
			if err != nil {
				return nil, err
			}
			k := key{about.Method, strings.HasSuffix(def, "Response")}
			all[k] = append(all[k], schema)
		}
	}
	return all, nil
})

func check(k key, value []byte) error {
	all, err := schemas()
	if err != nil {
		return err
	}
	if len(all[k]) == 0 {
		return fmt.Errorf("ACP has no method %q", k.method)
	}
	v, err := jsonschema.UnmarshalJSON(bytes.NewReader(value))
	for _, schema := range all[k] {
		if err == nil {
			err = schema.Validate(v)
		}
	}
	return err
}
