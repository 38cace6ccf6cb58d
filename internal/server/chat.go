package server

import (
	"context"
	"fmt"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges"
	"github.com/belay/belay/internal/edges/transcribe"
)

// startChat runs the chat engine on a platform, under that platform's section of
// the configuration. It returns at once: an outage of the platform must not keep
// other edges from starting.
func startChat(env edges.Env, platform chat.Platform, section config.ChatEdge) error {
	hear, err := transcriber(env.Config.Transcribe)
	if err != nil {
		return &config.Error{Err: err}
	}
	options := chatOptions(env.Config, section)
	options.Transcribe = hear
	options.Metrics = env.Metrics
	options.Log = env.Log
	env.Go(func(ctx context.Context) {
		if err := chat.Run(ctx, env.Client, platform, options); err != nil {
			env.Halt(err)
		}
	})
	return nil
}

// transcriber is nil if no service is configured.
func transcriber(t config.Transcribe) (chat.Transcriber, error) {
	if t.Model == "" {
		return nil, nil
	}
	key, err := t.APIKey.Resolve()
	if err != nil {
		return nil, fmt.Errorf("transcribe.api_key: %w", err)
	}
	return transcribe.New(transcribe.Service{BaseURL: t.BaseURL, Key: key, Model: t.Model}), nil
}

func chatOptions(cfg *config.Config, section config.ChatEdge) chat.Options {
	c := cfg.Chat
	o := chat.Options{
		Defaults:      chatSettings(section.ChatChannel),
		Chats:         map[string]chat.Settings{},
		Groups:        map[string]events.Role{},
		Disabled:      cfg.Commands.Disabled,
		NotifyAfter:   c.NotifyAfter.Std(),
		LongReply:     c.LongReply,
		BatchQuiet:    c.BatchQuiet.Std(),
		BatchWait:     c.BatchWait.Std(),
		ErrorDebounce: c.ErrorDebounce.Std(),
	}
	for id, channel := range section.Channels {
		o.Chats[id] = chatSettings(channel)
	}
	for id, group := range section.Groups {
		o.Groups[id] = group.Role
	}
	for name, c := range cfg.Commands.Custom {
		o.Commands = append(o.Commands, chat.Command{Name: name, Description: c.Description, Prompt: c.Prompt})
	}
	return o
}

func chatSettings(c config.ChatChannel) chat.Settings {
	s := chat.Settings{Agent: c.Agent, Workspace: c.Workspace, Pool: c.Pool, Runner: c.Runner}
	if c.Tools != "" {
		s.Quiet = new(c.Tools == "quiet")
	}
	return s
}
