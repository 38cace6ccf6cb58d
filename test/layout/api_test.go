package layout

import (
	"flag"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/test/rig/harness"
)

var extend = flag.Bool("extend", false, "add new exports to api.txt")

// TestExportsStay holds the packages that other programs build on to api.txt.
// Lines are added to that file, and never removed.
func TestExportsStay(t *testing.T) {
	harness.DependOnSources()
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

// rising are the constants that are documented to go up between releases.
var rising = []string{"events.FoldVersion", "events.Format", "events.WriterVersion"}

// exports has a line for each exported name, field and method, and for each constant's
// value. An interface that others can implement also has one line with all of its
// methods, since a new one would break them.
func exports(pkg *types.Package) (lines []string) {
	spell := func(t types.Type) string {
		if f, ok := t.(*types.Signature); ok { // the names of parameters are free to change
			return fmt.Sprintf("func(%s) (%s)", spellAll(f.Params(), f.Variadic()), spellAll(f.Results(), false))
		}
		return types.TypeString(t, (*types.Package).Name)
	}
	for _, name := range slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) }) {
		object, prefix := pkg.Scope().Lookup(name), pkg.Name()+"."+name
		if constant, ok := object.(*types.Const); ok && !slices.Contains(rising, prefix) {
			lines = append(lines, prefix+" = "+constant.Val().ExactString())
		}
		if _, isType := object.(*types.TypeName); !isType {
			lines = append(lines, prefix+" "+spell(object.Type()))
			continue
		}
		lines = append(lines, prefix)
		if methods, open := demands(object.Type()); open {
			lines = append(lines, strings.TrimSpace(prefix+" is implemented by: "+strings.Join(methods, ", ")))
		}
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

// demands lists an interface's methods. It is not open if one is unexported, so that only its own package has it.
func demands(t types.Type) (methods []string, open bool) {
	contract, ok := t.Underlying().(*types.Interface)
	if !ok {
		return nil, false
	}
	for m := range contract.Methods() {
		if !m.Exported() {
			return nil, false
		}
		methods = append(methods, m.Name())
	}
	return methods, true
}

func TestWhatBreaksAProgramTakesALineAway(t *testing.T) {
	const released = `package p
		const Limit = 10
		type Platform interface { Post() }
		type Body interface { sealed() }
		type Engine struct{}`
	linesOf := func(source string) []string {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", source, 0)
		harness.Must(t, err)
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		harness.Must(t, err)
		return exports(pkg)
	}
	for _, c := range []struct {
		from, to string
		breaks   bool
	}{
		{"= 10", "= 11", true},
		{"Post()", "Post(); Edit()", true},
		{"Post()", "Post(); error", true},
		{"Post()", "Post(); hidden()", true},
		{"sealed()", "sealed(); Name()", false},
		{"struct{}", "struct{ New int }; func (Engine) Run() {}", false},
	} {
		now := linesOf(strings.Replace(released, c.from, c.to, 1))
		gone := slices.DeleteFunc(linesOf(released), func(line string) bool { return slices.Contains(now, line) })
		if (len(gone) > 0) != c.breaks {
			t.Errorf("changing %s to %s takes away %q", c.from, c.to, gone)
		}
	}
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
