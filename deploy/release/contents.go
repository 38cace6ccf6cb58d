package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/spf13/cobra"
)

// file is one entry of an archive or package. Folders are implied.
type file struct {
	path string
	mode int64
	data []byte
}

// sources are where a target's files come from.
type sources struct {
	repo, bin fs.FS
	notices   []byte
}

// archiveContents lays out an archive, all in the folder top.
func archiveContents(from sources, t target, top string) ([]file, error) {
	c := contents{sources: from}
	c.programs(top+"/bin", programs...)
	c.completions(top+"/completions/bash", top+"/completions/zsh", top+"/completions/fish")
	c.manual(top)
	c.copy(top, "LICENSE")
	c.examples(top + "/deploy")
	if t.os == "linux" {
		c.programs(top+"/bin", "nats-server")
		c.units(top+"/deploy/systemd", top+"/deploy/systemd/user", strings.NewReplacer())
	} else {
		c.copy(top+"/deploy/launchd", "deploy/launchd/*.plist")
	}
	return c.files, c.err
}

// debianContents keeps nats-server off the PATH, where Debian has an older one of its own.
func debianContents(from sources) ([]file, error) {
	c := contents{sources: from}
	c.programs("usr/bin", programs...)
	c.programs("usr/lib/belay", "nats-server")
	c.completions("usr/share/bash-completion/completions",
		"usr/share/zsh/vendor-completions", "usr/share/fish/vendor_completions.d")
	c.manual("usr/share/doc/belay")
	c.add("usr/share/doc/belay/copyright", c.read(c.repo, "LICENSE"))
	c.examples("usr/share/belay")
	c.units("usr/lib/systemd/system", "usr/lib/systemd/user",
		strings.NewReplacer("/usr/local/bin/nats-server", "/usr/lib/belay/nats-server", "/usr/local/bin/", "/usr/bin/"))
	return c.files, c.err
}

// contents gathers files, and every error on the way.
type contents struct {
	sources
	files []file
	err   error
}

func (c *contents) add(path string, data []byte) { c.files = append(c.files, file{path, 0o644, data}) }

func (c *contents) read(from fs.FS, name string) []byte {
	data, err := fs.ReadFile(from, name)
	c.err = errors.Join(c.err, err)
	return data
}

// copy adds the repository's files that match the patterns, and returns them.
func (c *contents) copy(dir string, patterns ...string) []file {
	first := len(c.files)
	for _, pattern := range patterns {
		names, _ := fs.Glob(c.repo, pattern) // a bad pattern matches nothing
		if len(names) == 0 {
			c.err = errors.Join(c.err, fmt.Errorf("the repository has no %s", pattern))
		}
		for _, name := range names {
			c.add(path.Join(dir, path.Base(name)), c.read(c.repo, name))
		}
	}
	return c.files[first:]
}

func (c *contents) programs(dir string, names ...string) {
	for _, name := range names {
		c.files = append(c.files, file{path.Join(dir, name), 0o755, c.read(c.bin, name)})
	}
}

func (c *contents) manual(dir string) {
	c.copy(dir, "README.md")
	c.copy(dir+"/docs", "docs/*.md", "docs/*.png")
	c.add(dir+"/THIRD_PARTY_LICENSES", c.notices)
}

func (c *contents) examples(dir string) {
	c.copy(dir, "deploy/nats.conf", "deploy/nats.env.example", "deploy/owner.toml", "deploy/edge.toml")
}

// units adds the systemd units, with their programs' paths replaced.
func (c *contents) units(system, user string, paths *strings.Replacer) {
	for dir, pattern := range map[string]string{system: "deploy/systemd/*.service", user: "deploy/systemd/user/*.service"} {
		units := c.copy(dir, pattern)
		for i, unit := range units {
			units[i].data = []byte(paths.Replace(string(unit.data)))
		}
	}
}

// completions adds what `belay completion` prints. The scripts depend only on a
// program's name, since they ask it for the rest, so no built program need run here.
func (c *contents) completions(bash, zsh, fish string) {
	for _, name := range programs {
		var b, z, f bytes.Buffer
		cmd := &cobra.Command{Use: name}
		c.err = errors.Join(c.err, cmd.GenBashCompletionV2(&b, true), cmd.GenZshCompletion(&z), cmd.GenFishCompletion(&f, true))
		c.add(bash+"/"+name, b.Bytes())
		c.add(zsh+"/_"+name, z.Bytes())
		c.add(fish+"/"+name+".fish", f.Bytes())
	}
}
