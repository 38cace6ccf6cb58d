package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var licenceFile = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|notice)([-.](txt|md|mit|apache.*))?$`)

// notices gathers the licences of Go and of the modules in the target's
// programs, most of which ask to be passed on with them.
func (t target) notices(ctx context.Context, root string) ([]byte, error) {
	const format = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}"
	list, err := output(ctx, root, t.env(), "go", append([]string{"list", "-deps", "-f", format}, t.packages()...)...)
	if err != nil {
		return nil, err
	}
	goroot, err := output(ctx, root, nil, "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	list += "\nGo\t" + goroot
	text := []byte("These programs include the following work by others.\n")
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(list, "\n"))) {
		name, dir, _ := strings.Cut(line, "\t")
		if dir == "" {
			continue
		}
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
			return e.IsDir() || !licenceFile.MatchString(e.Name())
		})
		if len(entries) == 0 {
			text = fmt.Appendf(text, "\n==== %s\n\nIts source folder has no licence file.\n", name)
		}
		for _, e := range entries {
			licence, err := os.ReadFile(filepath.Join(dir, e.Name()))
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n==== %s: %s\n\n%s", name, e.Name(), licence)
		}
	}
	return text, nil
}
