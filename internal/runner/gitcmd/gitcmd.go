// Package gitcmd has what the packages that run the git program share: the
// environment that it gets, and the reading of its answers.
package gitcmd

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Inherited is the only part of Belay's environment that git gets.
func Inherited() []string {
	var env []string
	for _, name := range []string{"PATH", "HOME", "XDG_CONFIG_HOME", "TMPDIR", "SystemRoot", "USERPROFILE", "TEMP"} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// SaidNo reports whether a command failed with the status by which git answers a question.
func SaidNo(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// Fields splits the output of a command that ends each field with NUL.
func Fields(out string) []string {
	if out == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00")
}

// SomeOf quotes the first few paths for a message, and counts the rest.
func SomeOf(paths []string) string {
	const most = 10
	text := strings.Trim(fmt.Sprintf("%q", paths[:min(len(paths), most)]), "[]")
	if len(paths) > most {
		text += fmt.Sprintf(" and %d more", len(paths)-most)
	}
	return text
}
