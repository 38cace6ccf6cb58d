package discord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

const pageSize = 100

// page reads the messages that come next after an id, oldest first.
func (p *Platform) page(ctx context.Context, in chat.Place, after uint64) ([]message, error) {
	var page []message
	if err := p.call(ctx, http.MethodGet, fmt.Sprintf("%s/messages?after=%d&limit=%d", channelPath(in), after, pageSize), nil, &page); err != nil {
		return nil, err
	}
	slices.SortFunc(page, func(a, b message) int { return cmp.Compare(number(a.ID), number(b.ID)) })
	return page, nil
}

// catchUp reads each channel and thread that has newer messages. A bot cannot
// list its direct conversations, so only those that have had a session are read.
func (l *listener) catchUp(ctx context.Context, since time.Time) error {
	after := idBefore(since)
	places, err := l.changed(ctx, after)
	if err != nil {
		return err
	}
	known, err := l.host.Chats(ctx)
	if err != nil {
		return err
	}
	for _, c := range known {
		if c.Direct {
			places = append(places, chat.Place{Chat: c.ID})
		}
	}
	var failures []error
	for _, place := range places {
		failures = append(failures, l.catchUpOn(ctx, place, after))
	}
	return errors.Join(failures...)
}

// changed puts channels before threads, whose sessions may start in them.
func (l *listener) changed(ctx context.Context, after uint64) (places []chat.Place, _ error) {
	var guilds []guild
	if err := chatio.Patiently(ctx, func() (err error) { guilds, err = l.guilds(ctx); return err }); err != nil {
		return nil, err
	}
	for _, guild := range guilds {
		var channels []channel
		var active struct{ Threads []channel }
		for path, out := range map[string]any{"/channels": &channels, "/threads/active": &active} {
			err := chatio.Patiently(ctx, func() error {
				return l.call(ctx, http.MethodGet, "/guilds/"+guild.ID+path, nil, out)
			})
			if unlessGone(err) != nil {
				return nil, err
			}
		}
		for _, c := range append(channels, active.Threads...) {
			if number(c.LastMessage) > after {
				places = append(places, c.place())
			}
		}
	}
	return places, nil
}

func (l *listener) catchUpOn(ctx context.Context, place chat.Place, after uint64) error {
	for {
		var page []message
		err := chatio.Patiently(ctx, func() (err error) { page, err = l.page(ctx, place, after); return err })
		if errors.Is(err, chat.ErrGone) || errors.Is(err, chat.ErrRejected) {
			return nil // The list includes channels that the bot may not read, and forums.
		}
		for _, m := range page {
			if err := chatio.Patiently(ctx, func() error { return l.receive(ctx, m, true) }); err != nil {
				return err
			}
			after = number(m.ID)
		}
		if len(page) < pageSize {
			return err
		}
	}
}

// ThreadBefore implements [chat.ThreadReader]. A thread's first message is in its
// channel, under the thread's id, except in a forum.
func (p *Platform) ThreadBefore(ctx context.Context, in chat.Place, id string, limit int) ([]chat.Quote, error) {
	c, err := p.channel(ctx, in.Thread)
	if err != nil {
		return nil, err
	}
	var page []message
	path := fmt.Sprintf("%s/messages?before=%d&limit=%d", channelPath(in), number(id), min(limit, pageSize))
	if err := p.call(ctx, http.MethodGet, path, nil, &page); err != nil {
		return nil, err
	}
	page = slices.DeleteFunc(page, func(m message) bool { return m.Type == threadStarter || m.ID == in.Thread })
	for _, holder := range []chat.Place{{Chat: in.Chat}, in} {
		var root message
		err := p.call(ctx, http.MethodGet, channelPath(holder)+"/messages/"+url.PathEscape(in.Thread), nil, &root)
		if err == nil {
			page = append(page, root)
			break
		}
		if unlessGone(err) != nil && !errors.Is(err, chat.ErrNoMessage) {
			return nil, err
		}
	}
	var quotes []chat.Quote
	for _, m := range slices.Backward(page) {
		quotes = append(quotes, p.quote(ctx, chat.Earlier, m, c.Guild))
	}
	return quotes, nil
}
