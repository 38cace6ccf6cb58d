package wire

import (
	"time"

	"github.com/belay/belay/events"
)

// UserList is the directory, by name.
type UserList struct {
	Users []events.User `json:"users"`
}

// NewUser asks for a user to be added.
type NewUser struct {
	Name     string            `json:"name"`
	Role     events.Role       `json:"role"`
	Accounts map[string]string `json:"accounts,omitempty"`
}

// UserChange changes only what it names. An account with an empty id is taken away.
type UserChange struct {
	Role     events.Role       `json:"role,omitempty"`
	Accounts map[string]string `json:"accounts,omitempty"`
}

// NewToken asks for a token, or a sign-in link's.
type NewToken struct {
	// User is the caller, if it is empty.
	User    string    `json:"user,omitempty"`
	Kind    string    `json:"kind,omitempty"`
	Name    string    `json:"name,omitempty"`
	Runner  string    `json:"runner,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// LoginStart begins a `belay login`.
type LoginStart struct {
	// Machine is what the asking machine calls itself.
	Machine string `json:"machine,omitempty"`
}

// LoginTicket is a login that waits for a person to type its code in a browser.
// Only whoever has its secret can collect the token.
type LoginTicket struct {
	Code   string `json:"code"`
	Secret string `json:"secret"`
}

// LoginResult has no token while nobody has answered.
type LoginResult struct {
	Token   string    `json:"token,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}
