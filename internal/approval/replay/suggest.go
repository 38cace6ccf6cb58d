package replay

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/approval/policy"
	"github.com/belay/belay/internal/plain"
)

const (
	maxTallied     = 4096
	maxShortlisted = 64
	maxSuggestions = 10
	// minSaved keeps what was asked only once from becoming a rule.
	minSaved = 2
)

// Suggestion is one rule, or one for each command of a line.
type Suggestion struct {
	// Saved counts the questions that people answered with allow, and would have been spared.
	Saved int    `json:"saved"`
	TOML  string `json:"toml"`
}

// candidate is the rules that would have allowed some requests in one workspace.
type candidate struct {
	key string
	// rules have no scope, so that a denial anywhere and to anyone tells against them.
	rules []policy.Rule
	scope policy.Scope
	count int
	// folder is the key of the candidate that covers this one's file and those beside it.
	folder string
	// A folder's candidate is redundant until it has covered a file other than firstFile.
	firstFile string
	redundant bool
}

// candidatesFor returns what would have spared the person who allowed a request.
func candidatesFor(draft policy.Policy, p *past) (found []*candidate) {
	if p.was != PersonAllowed || len(p.request.Prompters) == 0 || draft.Decide(p.request) != (policy.Decision{}) {
		return nil
	}
	exact, folder := draft.Narrowest(p.request)
	if exact != nil {
		found = append(found, newCandidate(exact, p))
	}
	if folder != nil {
		wider := newCandidate(folder, p)
		if exact != nil {
			found[0].folder = wider.key
			wider.firstFile = found[0].key
			wider.redundant = true
		}
		found = append(found, wider)
	}
	return found
}

func newCandidate(rules []policy.Rule, p *past) *candidate {
	c := &candidate{rules: rules}
	if !p.request.Remote {
		c.scope.Workspaces = []string{p.home}
	}
	c.key = string(plain.JSON([]any{rules, c.scope}))
	return c
}

// tally finds the most frequent candidates in a table of a fixed size, by the method of Misra and
// Gries: one that finds the table full takes one from every count. No count is more than lost too low.
type tally struct {
	draft      policy.Policy
	candidates map[string]*candidate
	lost       int
}

func newTally(draft policy.Policy) *tally {
	return &tally{draft: draft, candidates: map[string]*candidate{}}
}

func (t *tally) add(p *past) {
	for _, c := range candidatesFor(t.draft, p) {
		switch known := t.candidates[c.key]; {
		case known != nil:
			known.count++
		case len(t.candidates) < maxTallied:
			c.count = 1
			t.candidates[c.key] = c
		default:
			t.lost++
			maps.DeleteFunc(t.candidates, func(_ string, other *candidate) bool {
				other.count--
				return other.count == 0
			})
		}
	}
}

// ranked has the most frequent first.
func ranked(candidates map[string]*candidate) []*candidate {
	return slices.SortedFunc(maps.Values(candidates), func(a, b *candidate) int {
		return cmp.Or(b.count-a.count, cmp.Compare(a.key, b.key))
	})
}

func (t *tally) shortlist() *trial {
	next := &trial{draft: t.draft, candidates: map[string]*candidate{}}
	for _, c := range ranked(t.candidates) {
		if c.count+t.lost >= minSaved && len(next.candidates) < maxShortlisted {
			c.count = 0
			next.candidates[c.key] = c
		}
	}
	return next
}

// trial goes through the requests again, to count a few candidates exactly and hold them to the denials.
type trial struct {
	draft      policy.Policy
	candidates map[string]*candidate
}

func (t *trial) add(p *past) {
	if p.was == PersonDenied {
		t.dropCovering(p.request, nil)
		t.dropCovering(p.request, t.draft.Rules)
		return
	}
	for _, c := range candidatesFor(t.draft, p) {
		known := t.candidates[c.key]
		if known == nil {
			continue
		}
		known.count++
		known.redundant = known.redundant && c.firstFile == known.firstFile
		for _, user := range p.request.Identities() {
			known.scope.AddSender(user)
		}
	}
}

// dropCovering drops each candidate that has a part in covering a denied request. They
// are tried together, and with other rules, since each may cover one command of a line.
func (t *trial) dropCovering(denied policy.Request, others []policy.Rule) {
	for before := -1; len(t.candidates) != before; {
		before = len(t.candidates)
		all := t.draft
		all.Rules = nil
		for _, c := range ranked(t.candidates) {
			for _, rule := range c.rules {
				rule.Name = c.key
				all.Rules = append(all.Rules, rule)
			}
		}
		all.Rules = append(all.Rules, others...)
		for _, rule := range all.Covering(denied) {
			delete(t.candidates, rule.Name)
		}
	}
}

func (t *trial) best(usable func(policy.Rule) bool) ([]Suggestion, error) {
	worthwhile := func(c *candidate) bool { return c != nil && c.count >= minSaved && !c.redundant }
	suggestions := []Suggestion{}
	for _, c := range ranked(t.candidates) {
		if !worthwhile(c) || worthwhile(t.candidates[c.folder]) || len(suggestions) == maxSuggestions {
			continue
		}
		rules := slices.Clone(c.rules)
		for i := range rules {
			rules[i].Scope = c.scope
		}
		text, err := asTOML(rules)
		if err != nil {
			return nil, err
		}
		// A terminal would show escapes in place of hidden characters, and those would not paste.
		names := strings.Join(slices.Concat(c.scope.Users, c.scope.Workspaces), "")
		if usable(rules[0]) && plain.Line(names) == names {
			suggestions = append(suggestions, Suggestion{Saved: c.count, TOML: text})
		}
	}
	return suggestions, nil
}

// asTOML writes tables that can be added to the end of any configuration.
func asTOML(rules []policy.Rule) (string, error) {
	var tables []string
	for _, rule := range rules {
		keys, err := toml.Marshal(rule)
		if err != nil {
			return "", err
		}
		tables = append(tables, "[[approvals.rules]]\n"+string(keys))
	}
	return strings.Join(tables, "\n"), nil
}
