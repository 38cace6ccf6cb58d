package streams

import (
	"context"
	"errors"

	"github.com/belay/belay/events"
)

// A session's name is its creator's own. The bucket names has a part for each name,
// with a key for each user who has a session of that name.
//
// Releases in which a name was one session's alone kept it as a key of the bucket
// itself. The first session of a name still gets that key too, so that those releases
// find it. One that has only that key was made by such a release.

// nameSlot is one key that leads to a session. It holds the entry that the session
// began with, and creating it is what decides a race to create the session.
type nameSlot struct {
	bucket Bucket[events.Summary]
	key    string
}

func keySlot(s *Store, key string) nameSlot {
	return nameSlot{NewBucket[events.Summary](s, "keys"), key}
}

func sharedSlot(s *Store, name string) nameSlot {
	return nameSlot{NewBucket[events.Summary](s, "names"), name}
}

func ownSlot(s *Store, name string, creator events.Principal) nameSlot {
	return nameSlot{NewBucket[events.Summary](s, "names", name), creator.Identity()}
}

// Create adds a session to the catalogue and returns its entry. If a session has its key
// already or, lacking one, its creator has a session of its name, it returns that one's.
func (s *Store) Create(ctx context.Context, entry events.Summary) (events.Summary, error) {
	if err := checkTokens(entry.ID, entry.Pool); err != nil {
		return events.Summary{}, err
	}
	entry = hideAgent(entry)
	switch {
	case entry.Key != "":
		return takeSlot(ctx, s, keySlot(s, entry.Key), entry)
	case entry.Name == "":
		return s.createEntry(ctx, entry)
	}
	shared := sharedSlot(s, entry.Name)
	first, taken, err := readSlot(ctx, s, shared)
	if err != nil || taken && first.Creator.Identity() == entry.Creator.Identity() {
		return first, err
	}
	own, err := takeSlot(ctx, s, ownSlot(s, entry.Name, entry.Creator), entry)
	if err == nil && !taken && own.ID == entry.ID {
		_, err = shared.bucket.Create(ctx, shared.key, entry)
	}
	return own, err
}

// Named finds the session that has spec's key or, lacking one, its creator's session of its name.
func (s *Store) Named(ctx context.Context, spec events.Spec) (entry events.Summary, found bool, err error) {
	if spec.Key != "" {
		return readSlot(ctx, s, keySlot(s, spec.Key))
	}
	entry, found, err = readSlot(ctx, s, sharedSlot(s, spec.Name))
	if err != nil || found && entry.Creator.Identity() == spec.Creator.Identity() {
		return entry, found, err
	}
	return readSlot(ctx, s, ownSlot(s, spec.Name, spec.Creator))
}

// Namesake is one of the sessions that have a name.
type Namesake struct {
	events.Summary
	// Original marks the one that had the name when nobody else could.
	Original bool
}

// Namesakes finds every user's session of a name, oldest first.
func (s *Store) Namesakes(ctx context.Context, name string) ([]Namesake, error) {
	// A creation writes the shared key last, so reading it first never takes a new session for an original.
	first, original, err := readSlot(ctx, s, sharedSlot(s, name))
	if err != nil {
		return nil, err
	}
	var all []Namesake
	for named, err := range NewBucket[events.Summary](s, "names", name).All(ctx) {
		if err != nil {
			return nil, err
		}
		original = original && named.Value.ID != first.ID
		entry, err := resolveSlot(ctx, s, ownSlot(s, name, named.Value.Creator), named)
		if errors.Is(err, events.ErrDeleted) {
			continue
		}
		if err != nil {
			return nil, err
		}
		all = append(all, Namesake{Summary: entry})
	}
	if original {
		all = append([]Namesake{{Summary: first, Original: true}}, all...)
	}
	return all, nil
}

// takeSlot gives a slot to a new session, unless a live one has it, and returns whichever does.
func takeSlot(ctx context.Context, s *Store, slot nameSlot, entry events.Summary) (events.Summary, error) {
	for {
		named, err := slot.bucket.Create(ctx, slot.key, entry)
		if err != nil {
			return events.Summary{}, err
		}
		found, err := resolveSlot(ctx, s, slot, named)
		if !errors.Is(err, events.ErrDeleted) || named.Value.ID == entry.ID {
			return found, err
		}
	}
}

func readSlot(ctx context.Context, s *Store, slot nameSlot) (entry events.Summary, found bool, err error) {
	named, err := slot.bucket.Get(ctx, slot.key)
	if named.Revision == 0 {
		return entry, false, err
	}
	entry, err = resolveSlot(ctx, s, slot, named)
	if errors.Is(err, events.ErrDeleted) {
		return entry, false, nil
	}
	return entry, err == nil, err
}

// resolveSlot goes from a slot to its session's entry, finishing whatever a
// process that died while creating or deleting the session left undone.
func resolveSlot(ctx context.Context, s *Store, slot nameSlot, named Entry[events.Summary]) (events.Summary, error) {
	head, err := s.Head(ctx, named.Value.ID)
	if err != nil {
		return events.Summary{}, err
	}
	if _, deleted := head.Tombstone(); !deleted {
		return s.createEntry(ctx, named.Value)
	}
	if err := slot.bucket.Delete(ctx, slot.key, named.Revision); err != nil {
		return events.Summary{}, err
	}
	return events.Summary{}, events.ErrDeleted
}
