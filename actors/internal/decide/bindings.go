package decide

import (
	"slices"
	"strconv"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/lazy"
)

const (
	maxBindings = 32
	maxTarget   = 8 << 10
)

// An edge's kind becomes a token of a subject.
var kindPattern = lazy.Regexp(`^[a-z0-9_-]{1,32}$`)

// ValidKind reports whether edges may go by that name.
func ValidKind(kind string) bool { return kindPattern().MatchString(kind) }

func (m *Machine) bound(kind, address string) bool {
	return slices.ContainsFunc(m.State.Bindings, func(b events.Binding) bool {
		return b.Kind == kind && b.Address == address
	})
}

func (m *Machine) addBinding(b events.Binding) {
	m.releaseText()
	b.From = m.State.Seq
	b.Personal = false
	b.ID = "b" + strconv.FormatUint(b.From+1, 10)
	m.emit(events.BindingAdded{Binding: b})
}

func (m *Machine) manages(p events.Principal) bool {
	return p.Role == events.Admin || p.Identity() == m.State.Spec.Creator.Identity()
}

func (m *Machine) bind(c events.Command, _ Facts) *events.Error {
	b := c.Binding
	switch {
	case b == nil || !ValidKind(b.Kind) || b.Address == "" || len(b.Address)+len(b.Place) > 2*events.MaxKeyBytes:
		return events.ErrInvalid.With("a binding needs a kind of edge, and an address of up to %d bytes",
			events.MaxKeyBytes)
	case m.bound(b.Kind, b.Address):
		return nil
	case len(m.State.Bindings) >= maxBindings:
		return events.ErrTooLarge.With("the session is live in %d places, which is the limit; detach one", maxBindings)
	}
	if b.Place != "" && m.manages(c.By) && !slices.Contains(m.State.Settings.Members, b.Place) {
		m.emit(events.SessionConfigured{Change: events.Change{Share: []string{b.Place}}, By: c.By})
	}
	m.addBinding(events.Binding{Kind: b.Kind, Address: b.Address, Place: b.Place, By: c.By})
	return nil
}

func (m *Machine) unbind(c events.Command, _ Facts) *events.Error {
	i := slices.IndexFunc(m.State.Bindings, func(b events.Binding) bool { return b.ID == c.Target })
	if i < 0 {
		return events.ErrNotFound.With("the session has no binding %q", events.Cut(c.Target, 64))
	}
	b := m.State.Bindings[i]
	speaksThere := b.Place != "" && b.Place == c.By.Place && c.By.Role.AtLeast(events.Driver)
	if !m.manages(c.By) && b.By.Identity() != c.By.Identity() && !speaksThere {
		return events.ErrForbidden.With("only the session's creator, an admin or someone in that thread may detach it")
	}
	m.removeBinding(b, events.Cut(c.Reason, 512), c.By)
	// Only a manager's binding can have shared the session with its place.
	if (m.manages(b.By) || m.manages(c.By)) && slices.Contains(m.State.Settings.Members, b.Place) {
		m.emit(events.SessionConfigured{Change: events.Change{Unshare: []string{b.Place}}, By: c.By})
		m.unbindUnshared(c.By)
	}
	return nil
}

func (m *Machine) removeBinding(b events.Binding, reason string, by events.Principal) {
	m.emit(events.BindingRemoved{Binding: b.ID, Reason: reason, By: by})
}

func (m *Machine) announce(c events.Command, _ Facts) *events.Error {
	switch p := c.Prompt; {
	case p == nil || p.Text == "":
		return events.ErrInvalid.With("there is no text to announce")
	case p.Whole != nil || len(p.Text) > events.MaxAnnouncement:
		return events.ErrTooLarge.With("an announcement may take %d bytes", events.MaxAnnouncement)
	}
	m.emit(events.Notice{Code: events.Announced, Text: c.Prompt.Text})
	return nil
}

// expectReply makes sure that a command's ending, even a refusal, will be
// delivered to its reply target. It returns the target, or nil if it is unusable.
func (m *Machine) expectReply(c events.Command) *events.ReplyTo {
	to := c.ReplyTo
	if to == nil || !ValidKind(to.Kind) || len(to.Target) > maxTarget {
		return nil
	}
	if !m.bound(to.Kind, "") {
		m.addBinding(events.Binding{Kind: to.Kind, By: c.By})
	}
	return to
}
