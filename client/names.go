package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// maxChoices is how many sessions the refusal of an ambiguous name lists.
const maxChoices = 10

// filter reports whether a name may mean a session. One that it rejects is never mentioned.
type filter func(events.Summary) (bool, error)

// findByName finds by's own session of a name, or else the one other that they may read.
func (d *direct) findByName(ctx context.Context, by events.Principal, text string) (events.Summary, error) {
	own, found, err := d.store.Named(ctx, events.Spec{Name: text, Creator: by})
	if found || err != nil {
		return own, err
	}
	if name, mine := strings.CutPrefix(text, by.User+"/"); mine {
		if own, found, err := d.store.Named(ctx, events.Spec{Name: name, Creator: by}); found || err != nil {
			return own, err
		}
	}
	return d.findAmong(ctx, text, func(entry events.Summary) (bool, error) {
		err := d.newLink(by, entry).checkShared(ctx, d.directory, by)
		return err == nil, unlessUnreadable(ctx, err)
	})
}

// findAmong finds the one session that text means, as a name or as USER/NAME.
func (d *direct) findAmong(ctx context.Context, text string, wanted filter) (events.Summary, error) {
	candidates, err := d.namesakes(ctx, text)
	if err != nil {
		return events.Summary{}, err
	}
	var matches []events.Summary
	for _, candidate := range candidates {
		ok, err := wanted(candidate.Summary)
		switch {
		case err != nil:
			return events.Summary{}, err
		case ok && candidate.Original && candidate.Name == text:
			return candidate.Summary, nil // scripts that were written for it must go on finding it
		case ok:
			matches = append(matches, candidate.Summary)
		}
	}
	switch len(matches) {
	case 0:
		return events.Summary{}, events.ErrNotFound.With("there is no session %q", text)
	case 1:
		return matches[0], nil
	}
	return events.Summary{}, errAmbiguousName(text, matches)
}

// namesakes lists the sessions that text could mean to anyone.
func (d *direct) namesakes(ctx context.Context, text string) ([]streams.Namesake, error) {
	literal, err := d.store.Namesakes(ctx, text)
	user, name, qualified := strings.Cut(text, "/")
	if err != nil || !qualified {
		return literal, err
	}
	theirs, err := d.store.Namesakes(ctx, name)
	theirs = slices.DeleteFunc(theirs, func(s streams.Namesake) bool { return s.Creator.User != user })
	return append(literal, theirs...), err
}

func errAmbiguousName(text string, matches []events.Summary) error {
	var choices []string
	for _, s := range matches[:min(len(matches), maxChoices)] {
		choices = append(choices, fmt.Sprintf("%q (%s)", s.Creator.User+"/"+s.Name, s.ID))
	}
	if len(matches) > maxChoices {
		choices = append(choices, "and others")
	}
	return events.ErrAmbiguous.With("%d sessions go by %q; give one's full name or id: %s",
		len(matches), text, strings.Join(choices, ", "))
}

// newName is the name that by's new session gets. USER/NAME always means that user's
// session, so it is NAME for by's own user, and refused for any other.
func (d *direct) newName(ctx context.Context, by events.Principal, text string) (string, error) {
	user, name, qualified := strings.Cut(text, "/")
	switch {
	case !qualified || name == "":
		return text, nil
	case user == by.User:
		return d.newName(ctx, by, name)
	}
	_, err := d.directory.User(ctx, user)
	if errors.Is(err, events.ErrNotFound) {
		return text, nil
	}
	if err != nil {
		return "", err
	}
	return "", events.ErrInvalid.With("%q would be a session of %s's, and %s may open none of that name; choose another",
		text, user, by.User)
}

// unlessUnreadable drops the error of a session that is unshared, deleted or damaged,
// which must not hide the others.
func unlessUnreadable(ctx context.Context, err error) error {
	if errors.Is(err, events.ErrUnavailable) || ctx.Err() != nil {
		return err
	}
	return nil
}
