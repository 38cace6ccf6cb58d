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
	"github.com/belay/belay/internal/edges/matrix"
	"github.com/belay/belay/internal/edges/slack"
	"github.com/belay/belay/internal/edges/telegram"
)

// chatPlatform is a platform that can try its set-up.
type chatPlatform interface {
	chat.Platform
	Check(ctx context.Context) (bot string, err error)
	// Rights lists what the bot lacks for its work, and in some chats. Each problem says how to mend it.
	Rights(ctx context.Context, chats []string) (problems []string, err error)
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
	"matrix": {
		configured: func(cfg *config.Config) bool { return !cfg.Matrix.Token.IsZero() },
		section:    func(cfg *config.Config) config.ChatEdge { return cfg.Matrix.ChatEdge },
		open:       openMatrix,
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

func openMatrix(cfg *config.Config, log *slog.Logger) (chatPlatform, error) {
	token, err := cfg.Matrix.Token.Resolve()
	if err != nil {
		return nil, err
	}
	return matrix.New(matrix.Options{Homeserver: cfg.Matrix.Homeserver, Token: token, Log: log})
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
	return telegram.New(telegram.Options{
		Token:      token,
		APIURL:     cfg.Telegram.APIURL,
		WebhookURL: cfg.Telegram.WebhookURL,
		Log:        log,
	})
}

func mountTelegram(env edges.Env, p chatPlatform) {
	if env.Config.Telegram.WebhookURL != "" {
		env.Mux.Handle("POST /telegram", p.(*telegram.Platform))
	}
}

func (k platformKind) openConfigured(name string, cfg *config.Config, log *slog.Logger) (chatPlatform, error) {
	if !k.configured(cfg) {
		return nil, fmt.Errorf("the configuration has no [%s] section; docs/%[1]s.md shows one", name)
	}
	if _, err := transcriber(cfg.Transcribe); err != nil {
		return nil, err
	}
	return k.open(cfg, log)
}

// platformEdge is the edge of one of platformKinds.
func platformEdge(name string) edgeKind {
	kind := platformKinds[name]
	return edgeKind{configured: kind.configured, start: func(_ context.Context, env edges.Env) error {
		p, err := kind.openConfigured(name, env.Config, env.Log)
		if err != nil {
			return &config.Error{Err: err}
		}
		if kind.mount != nil {
			kind.mount(env, p)
		}
		env.Go(func(ctx context.Context) {
			// An outage or a wrong token is reported by the engine.
			problems, _ := p.Rights(ctx, kind.namedChats(name, env.Config))
			for _, problem := range problems {
				env.Log.Warn("the bot lacks a right", "problem", problem)
			}
		})
		return startChat(env, p, kind.section(env.Config))
	}}
}

// namedChats lists the platform's chats that have settings, or that a route or a schedule writes to.
func (k platformKind) namedChats(name string, cfg *config.Config) []string {
	chats := slices.Collect(maps.Keys(k.section(cfg).Channels))
	add := func(to config.ChatReply) {
		if to.Platform == name {
			chats = append(chats, string(to.Chat))
		}
	}
	for _, route := range cfg.Routes {
		add(route.Chat)
	}
	for _, schedule := range cfg.Schedules {
		add(schedule.Chat)
	}
	slices.Sort(chats)
	return slices.Compact(chats)
}

// PlatformCheck is what came of trying a chat platform's set-up.
type PlatformCheck struct {
	Platform string
	// Bot describes whom the tokens belong to, if Err is nil.
	Bot string
	// Err holds no token.
	Err error
	// Problems are the rights that the bot lacks, each with how to mend it.
	Problems []string
}

// CheckPlatforms tries the tokens and rights of each configured chat platform. It needs no
// NATS, sends no message, and does not disturb a running edge.
func CheckPlatforms(ctx context.Context, cfg *config.Config) []PlatformCheck {
	var checks []PlatformCheck
	for _, name := range slices.Sorted(maps.Keys(platformKinds)) {
		kind := platformKinds[name]
		if !kind.configured(cfg) {
			continue
		}
		p, err := kind.openConfigured(name, cfg, nil)
		check := PlatformCheck{Platform: name, Err: err}
		if err == nil {
			check.Bot, check.Err = p.Check(ctx)
		}
		if check.Err == nil {
			check.Problems, err = p.Rights(ctx, kind.namedChats(name, cfg))
			if err != nil {
				check.Problems = append(check.Problems, "its rights cannot be read: "+err.Error())
			}
		}
		checks = append(checks, check)
	}
	return checks
}
