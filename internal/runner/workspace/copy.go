package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/runner/gitcmd"
)

// copyIgnored copies the files that git does not track and that match the operator's
// patterns, from one checkout to another. It replaces none, and leaves neither checkout.
// It passes over those that git would not ignore there, since a commit would take them in.
func (o Options) copyIgnored(ctx context.Context, from, to string) error {
	if len(o.Copy) == 0 {
		return nil
	}
	g, err := o.openCheckout(ctx, from)
	if err != nil {
		return err
	}
	args := []string{"ls-files", "-z", "--others", "--ignored"}
	for _, pattern := range o.Copy {
		args = append(args, "--exclude="+pattern)
	}
	names, err := g.list(ctx, append(args, "--", ":(exclude).belay")...)
	if err != nil {
		return err
	}
	source, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer target.Close()
	// A name that ends in a slash is a nested repository.
	names = slices.DeleteFunc(names, func(name string) bool {
		_, missing := target.Lstat(name)
		return missing == nil || strings.HasSuffix(name, "/")
	})
	if len(names) == 0 {
		return nil
	}
	g.dir = to
	ignored, err := g.reading(names).list(ctx, "check-ignore", "-z", "--stdin")
	if gitcmd.SaidNo(err) {
		err = nil
	}
	copied := map[string]bool{}
	for _, name := range ignored {
		copied[name] = true
		err = errors.Join(err, copyFile(source, target, name))
	}
	if left := slices.DeleteFunc(names, func(name string) bool { return copied[name] }); len(left) > 0 {
		err = errors.Join(err, fmt.Errorf("git does not ignore %s there, so a commit would take that in", gitcmd.SomeOf(left)))
	}
	return err
}

func copyFile(source, target *os.Root, name string) error {
	info, err := source.Lstat(name)
	if err != nil {
		return err
	}
	if err := target.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		link, err := source.Readlink(name)
		if err != nil {
			return err
		}
		return target.Symlink(link, name)
	}
	in, err := source.Open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := target.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
