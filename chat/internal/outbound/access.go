package outbound

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/events"
)

// checkGroup ends a binding whose maker had their role from a group, and has left
// it. The client sees to every other way of losing a session, but cannot ask the platform.
func (d *delivery) checkGroup(ctx context.Context) error {
	by := d.Binding.By
	if by.User != d.store.Qualify(by.Account) {
		return nil
	}
	_, err := d.store.Client.UserByAccount(ctx, d.store.Platform, by.Account)
	if !errors.Is(err, events.ErrNotFound) {
		return err // they have since become a user
	}
	role, err := chat.GroupRole(ctx, d.sender.Platform, d.options, by.Account)
	if err != nil || role.Valid() {
		return err
	}
	d.cutOff = true
	return store.Ignore(d.unbind(ctx, by.User+" is no longer in a group that has a role"), events.ErrNotFound)
}

// ends reports whether an event is the last that the binding gets.
func (d *delivery) ends(e events.Event) bool {
	removed, _ := e.Body.(events.BindingRemoved)
	_, deleted := e.Body.(events.SessionDeleted)
	return deleted || removed.Binding == d.Binding.ID
}

// leavePersonal drops all that the creator has yet to be shown. It says why only
// if they have a card to look at, or someone with many sessions would hear from each.
func (d *delivery) leavePersonal(e events.Event, why string) {
	d.Items = slices.DeleteFunc(d.Items, func(it *item) bool { return len(it.Slots) == 0 })
	d.Running = false
	if len(d.Items) > 0 {
		d.leave(e.Time, "No more notifications: "+why)
	}
}
