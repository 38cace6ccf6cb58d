package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/edges/discord"
	"github.com/belay/belay/internal/edges/slack"
	"github.com/belay/belay/internal/edges/telegram"
)

// chatPlatform is a platform that can try its tokens.
type chatPlatform interface {
	chat.Platform
	Check(ctx context.Context) (bot string, err error)
}

// platformKind is one of the built-in chat platforms.
type platformKind struct {
	configured func(*config.Config) bool
	section    func(*config.Config) config.ChatEdge
	// open resolves the tokens, and calls nobody.
	open func(*config.Config, *slog.Logger) (chatPlatform, error)
	// mount, if set, adds the platform's routes.
	mount func(edges.Env, chatPlatform)
}

var platformKinds = map[string]platformKind{
	"discord": {
		configured: func(cfg *config.Config) bool { return !cfg.Discord.Token.IsZero() },
		section:    func(cfg *config.Config) config.ChatEdge { return cfg.Discord.ChatEdge },
		open:       openDiscord,
	},
	"slack": {
		configured: func(cfg *config.Config) bool { return !cfg.Slack.BotToken.IsZero() },
		section:    func(cfg *config.Config) config.ChatEdge { return cfg.Slack.ChatEdge },
		open:       openSlack,
	},
	"telegram": {
		configured: func(cfg *config.Config) bool { return !cfg.Telegram.Token.IsZero() },
		section:    func(cfg *config.Config) config.ChatEdge { return cfg.Telegram.ChatEdge },
		open:       openTelegram,
		mount:      mountTelegram,
	},
}

func openDiscord(cfg *config.Config, log *slog.Logger) (chatPlatform, error) {
	token, err := cfg.Discord.Token.Resolve()
	if err != nil {
		return nil, err
	}
	return discord.New(discord.Options{Token: token, APIURL: cfg.Discord.APIURL, Log: log})
}

func openSlack(cfg *config.Config, log *slog.Logger) (chatPlatform, error) {
	bot, botErr := cfg.Slack.BotToken.Resolve()
	app, appErr := cfg.Slack.AppToken.Resolve()
	if err := errors.Join(botErr, appErr); err != nil {
		return nil, err
	}
	return slack.New(slack.Options{BotToken: bot, AppToken: app, APIURL: cfg.Slack.APIURL, Log: log})
}

func openTelegram(cfg *config.Config, log *slog.Logger) (chatPlatform, error) {
	token, err := cfg.Telegram.Token.Resolve()
	if err != nil {
		return nil, err
	}
	return telegram.New(telegram.Options{Token: token, APIURL: cfg.Telegram.APIURL, WebhookURL: cfg.Telegram.WebhookURL, Log: log})
}

func mountTelegram(env edges.Env, p chatPlatform) {
	if env.Config.Telegram.WebhookURL != "" {
		env.Mux.Handle("POST /telegram", p.(*telegram.Platform))
	}
}

// platformEdge is the edge of one of platformKinds.
func platformEdge(name string) edgeKind {
	kind := platformKinds[name]
	return edgeKind{configured: kind.configured, start: func(_ context.Context, env edges.Env) error {
		if !kind.configured(env.Config) {
			return &config.Error{Err: fmt.Errorf("the configuration has no [%s] section; docs/%[1]s.md shows one", name)}
		}
		p, err := kind.open(env.Config, env.Log)
		if err != nil {
			return &config.Error{Err: err}
		}
		if kind.mount != nil {
			kind.mount(env, p)
		}
		startChat(env, p, kind.section(env.Config))
		return nil
	}}
}

// PlatformCheck is what came of trying a chat platform's tokens.
type PlatformCheck struct {
	Platform string
	// Bot describes whom the tokens belong to, if Err is nil.
	Bot string
	// Err holds no token.
	Err error
}

// CheckPlatforms tries the tokens of each configured chat platform. It needs no
// NATS, sends no message, and does not disturb a running edge.
func CheckPlatforms(ctx context.Context, cfg *config.Config) []PlatformCheck {
	var checks []PlatformCheck
	for _, name := range slices.Sorted(maps.Keys(platformKinds)) {
		kind := platformKinds[name]
		if !kind.configured(cfg) {
			continue
		}
		p, err := kind.open(cfg, nil)
		check := PlatformCheck{Platform: name, Err: err}
		if err == nil {
			check.Bot, check.Err = p.Check(ctx)
		}
		checks = append(checks, check)
	}
	return checks
}
