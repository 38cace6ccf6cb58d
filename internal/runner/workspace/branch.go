package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/runner/gitcmd"
)

const (
	heads = "refs/heads/"
	// maxSlug is in characters.
	maxSlug = 40
)

// slug makes part of a branch's name from any text, of as many whole words as fit.
func slug(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	var name []rune
	for _, word := range words {
		if len(name) == 0 {
			name = []rune(word)
		} else if longer := []rune(string(name) + "-" + word); len(longer) <= maxSlug {
			name = longer
		} else {
			break
		}
	}
	return string(name[:min(len(name), maxSlug)])
}

// branchOf returns the branch that belay/SESSION is or stands for, or "" if there is none.
func (g git) branchOf(ctx context.Context, session string) (string, error) {
	name, err := g.run(ctx, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", heads+branchPrefix+session)
	if gitcmd.SaidNo(err) {
		return "", nil
	}
	return strings.TrimPrefix(name, heads), err
}

// addBranch makes a session's branch under a name that is free, and has belay/SESSION stand for it.
func (g git) addBranch(ctx context.Context, session, title, start string) (string, error) {
	alias := branchPrefix + session
	name := alias
	if wanted := slug(title); wanted != "" {
		taken, err := g.run(ctx, "for-each-ref", "--format=%(refname)", heads+branchPrefix)
		if err != nil {
			return "", err
		}
		taken = strings.ToLower(taken) + "\n"
		name = branchPrefix + wanted
		for n := 2; strings.Contains(taken, heads+name+"\n") || strings.Contains(taken, heads+name+"/"); n++ {
			name = fmt.Sprint(branchPrefix, wanted, "-", n)
		}
	}
	if strings.EqualFold(name, alias) {
		name = alias
	}
	// The branch comes first: an alias for a name that is still free could come to mean another session's.
	_, err := g.run(ctx, "update-ref", "--no-deref", heads+name, start, "")
	if err == nil && name != alias {
		_, err = g.run(ctx, "symbolic-ref", heads+alias, heads+name)
	}
	return name, err
}

// NameBranch renames the branch of an unnamed worktree after any text, and returns its name. It may be repeated.
func (o Options) NameBranch(ctx context.Context, w events.Worktree, title string) (string, error) {
	unlock, err := lock(ctx, w.Repo)
	if err != nil {
		return "", err
	}
	defer unlock()
	g, err := o.openCheckout(ctx, w.Path)
	if err != nil {
		return "", err
	}
	session := filepath.Base(w.Path)
	alias := branchPrefix + session
	name, err := g.branchOf(ctx, session)
	if name == alias && slug(title) != "" && !strings.EqualFold(slug(title), session) {
		name, err = g.addBranch(ctx, session, title, heads+alias)
	}
	if err != nil || name == "" || name == alias {
		return w.Branch, err
	}
	// Git resolves the alias, so this holds if the worktree is on either name.
	if current, err := g.currentBranch(ctx); current != name || err != nil {
		return name, err
	}
	_, err = g.run(ctx, "symbolic-ref", "HEAD", heads+name)
	return name, err
}

// currentBranch returns "" if the checkout is on none.
func (g git) currentBranch(ctx context.Context) (string, error) {
	return g.run(ctx, "branch", "--show-current")
}
