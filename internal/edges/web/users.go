package web

import (
	"cmp"
	"context"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
)

// lasting is for a change that may end the caller's own token or role, and with that
// the call's context, before it is complete. The client's patience bounds it.
func (c *call) lasting() context.Context { return context.WithoutCancel(c.ctx) }

func (c *call) users() error {
	withAccounts, err := c.flag("accounts", false)
	if err == nil && withAccounts {
		err = c.needs(events.Admin)
	}
	if err != nil {
		return err
	}
	users, err := c.Client.Users(c.ctx)
	if err != nil {
		return err
	}
	if !withAccounts {
		for i := range users {
			users[i].Accounts = nil
		}
	}
	return c.ok(wire.UserList{Users: users})
}

func (c *call) getUser() error { return c.replyWithUser(c.r.PathValue("user")) }

func (c *call) replyWithUser(name string) error {
	user, err := c.as.User(c.lasting(), name)
	if err != nil {
		return err
	}
	return c.ok(user)
}

func (c *call) addUser() error {
	var in wire.NewUser
	if err := c.decode(&in); err != nil {
		return err
	}
	user := events.User{Name: in.Name, Role: in.Role, Accounts: in.Accounts}
	if err := cmp.Or(checkAccounts(in.Accounts), checkUserName(in.Name)); err != nil {
		return err
	}
	if err := c.as.AddUser(c.lasting(), user); err != nil {
		return err
	}
	return c.replyWithUser(in.Name)
}

// checkUserName refuses the names that no path can hold.
func checkUserName(name string) error {
	if name == "." || name == ".." {
		return events.ErrInvalid.With("a user cannot be called %q", name)
	}
	return nil
}

// maxAccounts bounds one request, in which each account is a write.
const maxAccounts = 32

func checkAccounts(accounts map[string]string) error {
	if len(accounts) > maxAccounts {
		return events.ErrTooLarge.With("the request has %d accounts; the limit is %d", len(accounts), maxAccounts)
	}
	return nil
}

func (c *call) changeUser() error {
	var in wire.UserChange
	if err := c.decode(&in); err != nil {
		return err
	}
	if in.Role == "" && len(in.Accounts) == 0 {
		return events.ErrInvalid.With("the change is empty; give role or accounts")
	}
	if err := checkAccounts(in.Accounts); err != nil {
		return err
	}
	name := c.r.PathValue("user")
	if err := c.as.ChangeUser(c.lasting(), name, in.Role, in.Accounts); err != nil {
		return err
	}
	return c.replyWithUser(name)
}

func (c *call) removeUser() error {
	if err := c.as.RemoveUser(c.lasting(), c.r.PathValue("user")); err != nil {
		return err
	}
	return c.ok(struct{}{})
}
