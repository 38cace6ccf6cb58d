package telegram

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/go-telegram/bot"
	"github.com/go-telegram/bot/models"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
)

const maxCommands = 100

var commandName = lazy.Regexp(`^[a-z0-9_]{1,32}$`)

// SetCommands implements [chat.Menu].
func (p *Platform) SetCommands(ctx context.Context, commands []chat.Command) error {
	var menu []models.BotCommand
	for _, c := range commands {
		if commandName().MatchString(c.Name) && len(menu) < maxCommands {
			menu = append(menu, models.BotCommand{
				Command:     c.Name,
				Description: events.Cut(cmp.Or(c.Description, c.Name), 250),
			})
		}
	}
	_, err := p.api.SetMyCommands(ctx, &bot.SetMyCommandsParams{Commands: menu})
	return p.failure(err)
}

// Rights lists what the bot lacks in the chats that are configured.
func (p *Platform) Rights(ctx context.Context, chats []string) (problems []string, _ error) {
	me, err := p.whoAmI(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range chats {
		if !strings.HasPrefix(id, "-") {
			continue // a person's
		}
		problem, err := p.problemIn(ctx, id, me)
		if errors.Is(err, chat.ErrGone) {
			problem = "the bot is not a member; add it"
		} else if err != nil {
			return problems, err
		}
		if problem != "" {
			problems = append(problems, "in the group "+id+", "+problem)
		}
	}
	return problems, nil
}

func (p *Platform) problemIn(ctx context.Context, group string, me *models.User) (string, error) {
	about, err := p.api.GetChat(ctx, &bot.GetChatParams{ChatID: group})
	if err != nil {
		return "", p.failure(err)
	}
	member, err := p.api.GetChatMember(ctx, &bot.GetChatMemberParams{ChatID: group, UserID: me.ID})
	if err != nil {
		return "", p.failure(err)
	}
	admin := member.Administrator
	switch {
	case member.Left != nil || member.Banned != nil:
		return "", chat.ErrGone
	case member.Restricted != nil && !member.Restricted.CanSendMessages:
		return "the bot may not write", nil
	case admin == nil && !me.CanReadAllGroupMessages:
		return "privacy mode keeps mentions from the bot; make it an admin, or turn the mode off and then remove it and add it again", nil
	case about.IsForum && (admin == nil || !admin.CanManageTopics):
		return "the bot may be unable to open topics; make it an admin with Manage Topics", nil
	}
	return "", nil
}
