package discord

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/chat"
)

const administrator = 1 << 3

// neededPermissions are those of the invitation in docs/discord.md that the bot cannot do without.
var neededPermissions = []struct {
	bit  uint64
	name string
}{
	{1 << 10, "View Channels"},
	{1 << 11, "Send Messages"},
	{1 << 15, "Attach Files"},
	{1 << 16, "Read Message History"},
	{1 << 35, "Create Public Threads"},
	{1 << 38, "Send Messages in Threads"},
}

// Rights lists the permissions that the bot lacks in each server, and the configured channels that it cannot see.
func (p *Platform) Rights(ctx context.Context, chats []string) (problems []string, _ error) {
	guilds, err := p.guilds(ctx)
	if err != nil {
		return nil, err
	}
	if len(guilds) == 0 {
		problems = append(problems, "the bot is in no server, so nobody can write to it; invite it to one")
	}
	for _, g := range guilds {
		var missing []string
		for _, need := range neededPermissions {
			if g.Permissions != "" && number(g.Permissions)&(need.bit|administrator) == 0 {
				missing = append(missing, need.name)
			}
		}
		if len(missing) > 0 {
			problems = append(problems, fmt.Sprintf("in the server %q, the bot lacks %s; add that to its role",
				g.Name, strings.Join(missing, ", ")))
		}
	}
	for _, id := range chats {
		if _, err := p.channel(ctx, id); errors.Is(err, chat.ErrGone) {
			problems = append(problems, "the bot cannot see the channel "+id+"; give it View Channel there")
		} else if err != nil {
			return problems, err
		}
	}
	return problems, nil
}
