package events

import "slices"

// Role is what a principal may do. Each role includes the ones before it.
type Role string

// The roles, weakest first.
const (
	Viewer   Role = "viewer"
	Driver   Role = "driver"
	Approver Role = "approver"
	Admin    Role = "admin"
)

var roles = []Role{Viewer, Driver, Approver, Admin}

// Valid reports whether r is one of the four roles.
func (r Role) Valid() bool { return slices.Contains(roles, r) }

// AtLeast reports whether r includes other. An unknown role includes nothing.
func (r Role) AtLeast(other Role) bool {
	return r.Valid() && slices.Index(roles, r) >= slices.Index(roles, other)
}

// Operator is the built-in admin user: whoever holds the NATS credentials.
const Operator = "admin"

// Everyone, as a member of a session, shares it with every user.
const Everyone = "*"

// Principal is who sent a command. The edge authenticates and names it; the
// session's actor authorises.
type Principal struct {
	// User is a name in the user directory, or [Operator]. A name with a colon
	// ("route:support") has no entry there, and its edge vouches for its role.
	User string `json:"user"`
	// UserID is that user's [User.ID].
	UserID string `json:"user_id,omitempty"`
	Role   Role   `json:"role,omitempty"`
	// Via is the surface: "cli", "slack", "acp".
	Via string `json:"via,omitempty"`
	// Account is the stable id of the account used on that surface.
	Account string `json:"account,omitempty"`
	// Place is the thread that the command came from, as "platform:address".
	// A session shared with a place is open to whoever speaks there.
	Place string `json:"place,omitempty"`
}

// String names the user and the surface, for messages.
func (p Principal) String() string {
	if p.Via == "" {
		return p.User
	}
	return p.User + " (" + p.Via + ")"
}

// Identity is the same for every principal of one user, and for no other user's,
// even one of the same name. Key by it whatever belongs to a user.
func (p Principal) Identity() string {
	if p.UserID == "" {
		return p.User
	}
	return p.User + "#" + p.UserID
}

// User is an entry in the user directory.
type User struct {
	Name string `json:"name"`
	// ID tells the user from earlier ones of that name. The directory chooses it,
	// and it is empty for the first. Rights belong to the name and the ID together.
	ID   string `json:"id,omitempty"`
	Role Role   `json:"role"`
	// Accounts maps a platform to the user's id there.
	Accounts map[string]string `json:"accounts,omitempty"`
}

// Principal is the user, on a surface.
func (u User) Principal(via string) Principal {
	return Principal{User: u.Name, UserID: u.ID, Role: u.Role, Via: via}
}
