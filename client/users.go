package client

import (
	"cmp"
	"context"
	"maps"
	"net/http"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/transport/wire"
)

// User reads the directory. Like the other calls about users, it is for admins.
func (c *Client) User(ctx context.Context, name string) (events.User, error) {
	if r, ok := c.transport.(*remote); ok {
		return r.onUser(ctx, c.by, http.MethodGet, name, nil)
	}
	d, err := c.operator("looking up a user")
	if err != nil {
		return events.User{}, err
	}
	return d.directory.User(ctx, name)
}

// UserByAccount finds the user who has an account on a platform. It needs NATS.
func (c *Client) UserByAccount(ctx context.Context, platform, id string) (events.User, error) {
	d, err := c.operator("looking up an account")
	if err != nil {
		return events.User{}, err
	}
	return d.directory.ByAccount(ctx, platform, id)
}

// Users lists the directory by name.
func (c *Client) Users(ctx context.Context) ([]events.User, error) {
	if r, ok := c.transport.(*remote); ok {
		return r.users(ctx, c.by)
	}
	d, err := c.operator("listing users")
	if err != nil {
		return nil, err
	}
	return d.directory.Users(ctx)
}

// AddUser adds a user who is not in the directory.
func (c *Client) AddUser(ctx context.Context, user events.User) error {
	if r, ok := c.transport.(*remote); ok {
		return r.addUser(ctx, c.by, user)
	}
	return c.changeUser(ctx, user.Name, func(old events.User) (events.User, error) {
		if old.Role != "" {
			return old, events.ErrExists.With("there is already a user %q", user.Name)
		}
		return user, checkRole(user.Role)
	})
}

// SetRole changes a user's role, everywhere and at once.
func (c *Client) SetRole(ctx context.Context, name string, role events.Role) error {
	if err := checkRole(role); err != nil {
		return err
	}
	return c.ChangeUser(ctx, name, role, nil)
}

// SetAccount gives a user an account on a platform, or with an empty id takes it away.
func (c *Client) SetAccount(ctx context.Context, name, platform, id string) error {
	return c.ChangeUser(ctx, name, "", map[string]string{platform: id})
}

// ChangeUser is [Client.SetRole], unless role is empty, and [Client.SetAccount] for
// each of accounts. It makes all the changes or none.
func (c *Client) ChangeUser(ctx context.Context, name string, role events.Role, accounts map[string]string) error {
	if r, ok := c.transport.(*remote); ok {
		_, err := r.onUser(ctx, c.by, http.MethodPatch, name, wire.UserChange{Role: role, Accounts: accounts})
		return err
	}
	return c.editUser(ctx, name, func(u *events.User) {
		merged := map[string]string{}
		maps.Copy(merged, u.Accounts)
		maps.Copy(merged, accounts)
		maps.DeleteFunc(merged, func(_, id string) bool { return id == "" })
		u.Accounts = merged
		u.Role = cmp.Or(role, u.Role)
	})
}

func checkRole(role events.Role) error {
	if !role.Valid() {
		return events.ErrInvalid.With("%q is not a role; choose viewer, driver, approver or admin", role)
	}
	return nil
}

func (c *Client) editUser(ctx context.Context, name string, edit func(*events.User)) error {
	return c.changeUser(ctx, name, func(u events.User) (events.User, error) {
		if u.Role == "" {
			return u, events.ErrNotFound.With("there is no user %q", name)
		}
		edit(&u)
		return u, nil
	})
}

func (c *Client) changeUser(ctx context.Context, name string, edit func(events.User) (events.User, error)) error {
	d, err := c.operator("changing a user")
	if err != nil {
		return err
	}
	return d.directory.Change(ctx, c.by, name, edit)
}
