package config

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/events"
)

// Users seeds the user directory, by name.
type Users map[string]User

// User is a person's role and accounts.
type User struct {
	Role     events.Role `toml:"role" oneof:"viewer,driver,approver,admin"`
	Slack    Account     `toml:"slack"`
	Telegram Account     `toml:"telegram"`
	Discord  Account     `toml:"discord"`
	// Accounts is for other platforms.
	Accounts map[string]Account `toml:"accounts"`
}

// Account is an id on a platform, written as text or as a whole number.
type Account string

func (u User) shorthands() map[string]Account {
	return map[string]Account{"slack": u.Slack, "telegram": u.Telegram, "discord": u.Discord}
}

// List gives the users as the directory holds them, sorted by name.
func (us Users) List() []events.User {
	var list []events.User
	for _, name := range slices.Sorted(maps.Keys(us)) {
		user := events.User{Name: name, Role: us[name].Role, Accounts: map[string]string{}}
		for _, accounts := range []map[string]Account{us[name].Accounts, us[name].shorthands()} {
			for platform, id := range accounts {
				if id != "" {
					user.Accounts[platform] = string(id)
				}
			}
		}
		list = append(list, user)
	}
	return list
}

func (us Users) validate(at key) *fault {
	holders := map[[2]string]string{}
	for _, user := range us.List() {
		at := at.with(user.Name)
		switch name := user.Name; {
		case events.CheckKey("name", name) != nil || name != strings.TrimSpace(name) ||
			strings.ContainsFunc(name, unicode.IsControl):
			return bad(at, "cannot be a user's name; use 1 to %d bytes of visible text", events.MaxKeyBytes)
		case name == events.Everyone || strings.Contains(name, ":"):
			return bad(at, `cannot be a user's name: "*" stands for everyone, and names with a colon for routes and places`)
		case user.Role == "":
			return bad(at, `has no role; add role = "viewer", "driver", "approver" or "admin"`)
		case name == events.Operator && user.Role != events.Admin:
			return bad(at.with("role"),
				"is %q, but the built-in user admin is always an admin; give this user another name", user.Role)
		}
		for _, platform := range slices.Sorted(maps.Keys(user.Accounts)) {
			where := at.with("accounts", platform)
			account := [2]string{platform, user.Accounts[platform]}
			if us[user.Name].shorthands()[platform] != "" {
				if us[user.Name].Accounts[platform] != "" {
					return bad(where, "is also set as %s; keep only one", at.with(platform))
				}
				where = at.with(platform)
			}
			if !bareKey().MatchString(platform) || platform != strings.ToLower(platform) {
				return bad(where, "cannot be a platform's name; use lower-case letters, digits, - and _")
			}
			if _, builtIn := (User{}).shorthands()[platform]; builtIn && strings.HasPrefix(account[1], "@") {
				return bad(where, `is %q, which is a Matrix id; write accounts = { matrix = %[1]q }`, account[1])
			}
			if holder, taken := holders[account]; taken {
				return bad(where, "is %q, which is already %s's account; an account belongs to one user",
					account[1], holder)
			}
			holders[account] = user.Name
		}
	}
	return nil
}
