package outbound

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/send"
	"github.com/belay/belay/chat/internal/words"
)

// keepClosed is how long a binding waits for its place to be opened again.
const keepClosed = 7 * 24 * time.Hour

// closure is a place's refusal of all that is written there. The feed waits meanwhile.
type closure struct {
	Since time.Time `json:"since"`
	// Notice is the direct message that tells whoever made the binding.
	Notice send.Message `json:"notice,omitzero"`
	Told   bool         `json:"told,omitempty"`
}

// unreachable deals with a place that is closed or gone. It returns an error while there is still something to try.
func (d *delivery) unreachable(ctx context.Context, why error) error {
	if d.Binding.Personal {
		return d.abandon(ctx, why)
	}
	if d.Closed == nil {
		d.Closed = &closure{Since: time.Now()}
		d.log.Warn("a place refuses what is written there", "session", d.Session.ID(), "address", d.Binding.Address, "reason", why)
		d.writer.MarkDirty()
	}
	mayReopen := errors.Is(why, chat.ErrClosed) && time.Since(d.Closed.Since) < keepClosed && !d.Left
	if !d.Closed.Told && !d.Left {
		if err := d.tellMaker(ctx, why, mayReopen); err != nil && !send.Permanent(err) {
			return err
		}
		d.Closed.Told = true
		d.writer.MarkDirty()
	}
	if mayReopen {
		return why
	}
	return d.abandon(ctx, why)
}

// reopened forgets a closure once everything that waited has been written.
func (d *delivery) reopened() {
	if d.Closed != nil {
		d.Closed = nil
		d.writer.MarkDirty()
	}
}

func (d *delivery) tellMaker(ctx context.Context, why error, mayReopen bool) error {
	account := d.makersAccount(ctx)
	if account == "" {
		return nil
	}
	direct, err := d.sender.Direct(ctx, account)
	if err != nil || direct == d.writer.Place {
		return err
	}
	where := strings.TrimSuffix(d.writer.Place.Chat+"/"+d.writer.Place.Thread, "/")
	text := fmt.Sprintf("I cannot write in %s (%v). ", where, why)
	if mayReopen {
		text += "Replies and requests wait until I can again."
	} else {
		text += "The session no longer shows there."
	}
	text += " To go on here, send `!attach " + d.Session.ID() + "`"

	place, last := d.writer.Place, d.writer.Last
	defer func() {
		d.writer.Place = place
		d.writer.Last = last
	}()
	d.writer.Place = direct
	d.writer.Last = ""
	return d.writer.Show(ctx, &d.Closed.Notice, send.Text{Markdown: d.title() + "\n" + words.Warning(text), Urgent: true})
}

// makersAccount is empty for a route, or for a user who is not on this platform.
func (d *delivery) makersAccount(ctx context.Context) string {
	if by := d.Binding.By; by.Via == d.store.Platform && by.Account != "" {
		return by.Account
	}
	user, _ := d.store.Client.User(ctx, d.Binding.By.User)
	return user.Accounts[d.store.Platform]
}
