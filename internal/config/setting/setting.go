// Package setting is the part of the configuration that a client needs, without
// the parsers that reading a whole file takes. Package config has aliases for it.
package setting

import (
	"fmt"

	"github.com/belay/belay/internal/plain"
)

// Error is a fault in the configuration, for which programs exit with status 2.
type Error struct {
	// File and Line say where, as far as that is known.
	File string
	Line int
	Err  error
}

func (e *Error) Error() string {
	where := ""
	if e.Line > 0 {
		where = fmt.Sprintf("%s, line %d: ", e.File, e.Line)
	} else if e.File != "" {
		where = e.File + ": "
	}
	return plain.Line(where + e.Err.Error())
}

func (e *Error) Unwrap() error { return e.Err }

// Commands changes the command registry. After loading, names are in lower
// case and have no slash.
type Commands struct {
	Disabled []string           `toml:"disabled"`
	Custom   map[string]Command `toml:"custom"`
}

// Command is a prompt template, in which {args} stands for the arguments.
type Command struct {
	Description string `toml:"description"`
	Prompt      string `toml:"prompt"`
}

// Servers says how to reach NATS. The URL and the password may hold a secret.
type Servers struct {
	URL  string `json:"url"`
	User string `json:"user,omitempty"`
	// Password is a [Secret.Source], so a reference stays a reference.
	Password string `json:"password,omitempty"`
	// The rest are paths.
	Credentials string `json:"credentials,omitempty"`
	TLSCA       string `json:"tls_ca,omitempty"`
	TLSCert     string `json:"tls_cert,omitempty"`
	TLSKey      string `json:"tls_key,omitempty"`
}
