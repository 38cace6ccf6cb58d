package layout

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/test/harness"
)

var extend = flag.Bool("extend", false, "add new exports to api.txt")

// TestExportsStay holds the packages that other programs build on to api.txt.
// Lines are added to that file, and never removed.
func TestExportsStay(t *testing.T) {
	harness.DependOnSources(t)
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		compiled, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(compiled)))
	})
	var now []string
	for _, name := range []string{"chat", "chat/chattest", "chat/markup", "client", "events"} {
		pkg, err := imports.Import(module + name)
		harness.Must(t, err)
		now = append(now, exports(pkg)...)
	}
	file, err := os.ReadFile("api.txt")
	harness.Must(t, err)
	promised := strings.FieldsFunc(string(file), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !slices.Contains(now, line) {
			t.Errorf("this has gone or changed: %s", line)
		}
	}
	added := slices.DeleteFunc(now, func(line string) bool { return slices.Contains(promised, line) })
	if *extend {
		all := slices.Sorted(slices.Values(append(promised, added...)))
		harness.Must(t, os.WriteFile("api.txt", []byte(strings.Join(all, "\n")+"\n"), 0o600))
	} else if len(added) > 0 {
		t.Errorf("unexport these, or promise them with -extend:\n%s", strings.Join(added, "\n"))
	}
}

// exports has a line for each exported name, field and method.
func exports(pkg *types.Package) (lines []string) {
	spell := func(t types.Type) string {
		if f, ok := t.(*types.Signature); ok { // the names of parameters are free to change
			return fmt.Sprintf("func(%s) (%s)", spellAll(f.Params(), f.Variadic()), spellAll(f.Results(), false))
		}
		return types.TypeString(t, (*types.Package).Name)
	}
	for _, name := range slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
		object, prefix := pkg.Scope().Lookup(name), pkg.Name()+"."+name
		if _, isType := object.(*types.TypeName); !isType {
			lines = append(lines, prefix+" "+spell(object.Type()))
			continue
		}
		lines = append(lines, prefix)
		member := func(m types.Object, tag string) {
			if m.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s.%s %s %s", prefix, m.Name(), spell(m.Type()), tag)))
			}
		}
		if s, ok := object.Type().Underlying().(*types.Struct); ok {
			for i := range s.NumFields() {
				member(s.Field(i), s.Tag(i))
			}
		}
		receiver := object.Type()
		if !types.IsInterface(receiver) {
			receiver = types.NewPointer(receiver)
		}
		for m := range types.NewMethodSet(receiver).Methods() {
			member(m.Obj(), "")
		}
	}
	return lines
}

func spellAll(list *types.Tuple, variadic bool) string {
	var all []string
	for v := range list.Variables() {
		all = append(all, types.TypeString(v.Type(), (*types.Package).Name))
	}
	if variadic {
		all[len(all)-1] = "..." + strings.TrimPrefix(all[len(all)-1], "[]")
	}
	return strings.Join(all, ", ")
}
