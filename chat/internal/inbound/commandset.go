package inbound

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/surface/commands"
)

// ownCommands are the ones that only a chat has.
var ownCommands = []chat.Command{
	{Name: "detach", Description: "Stop following the session here; it goes on elsewhere"},
	{Name: "pair", Hint: "code", Description: "Link this account to a user, with a code from belay pair"},
	{Name: "quiet", Hint: "[on | off]", Description: "Hide or show tool activity here"},
}

var commandName = lazy.Regexp(`^\pL[\pL\pN_:-]*$`)

// commandSet is every command that a chat takes.
type commandSet struct {
	// shared has those that every surface has, and the operator's templates.
	shared *commands.Registry
	// local has [ownCommands] and those with a handler. They hide shared ones.
	local    map[string]chat.Command
	disabled []string
}

func newCommandSet(options chat.Options) (*commandSet, error) {
	set := &commandSet{local: map[string]chat.Command{}}
	templates := map[string]config.Command{}
	for _, c := range slices.Concat(ownCommands, options.Commands) {
		c.Name = strings.ToLower(c.Name)
		if !commandName().MatchString(c.Name) {
			return nil, fmt.Errorf("the command %q needs a name of one word, with no prefix", c.Name)
		}
		own := c.Prompt == "" && slices.ContainsFunc(ownCommands, func(own chat.Command) bool { return own.Name == c.Name })
		if c.Run != nil || own {
			set.local[c.Name] = c
		} else {
			templates[c.Name] = config.Command{Description: c.Description, Prompt: c.Prompt}
			delete(set.local, c.Name)
		}
	}
	for _, name := range options.Disabled {
		name = strings.ToLower(name)
		set.disabled = append(set.disabled, name)
		delete(set.local, name)
	}
	var err error
	set.shared, err = commands.New(config.Commands{Custom: templates, Disabled: set.disabled})
	return set, err
}

// knows reports whether a name is Belay's, disabled or not.
func (s *commandSet) knows(name string) bool {
	_, local := s.local[name]
	return local || s.shared.Claims(name)
}

func (s *commandSet) disables(name string) bool { return slices.Contains(s.disabled, name) }

// list returns the commands that are not disabled, by name.
func (s *commandSet) list() []chat.Command {
	all := slices.Collect(maps.Values(s.local))
	for _, info := range s.shared.List() {
		if _, hidden := s.local[info.Name]; !hidden {
			all = append(all, chat.Command{Name: info.Name, Hint: info.Hint, Description: info.Description})
		}
	}
	slices.SortFunc(all, byName)
	return all
}

func byName(a, b chat.Command) int { return strings.Compare(a.Name, b.Name) }
