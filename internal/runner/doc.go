// Package runner is the half of a session that has the agent: its driver, its
// process and its files. The other half is the owner, which decides and
// appends. A runner holds no policy and approves nothing.
//
// The two halves share only data. The owner sends an [Order], and the runner
// sends a [Frame]. A [Runner] is one end of that protocol and a [Client] the
// other; a [Network] carries it over NATS, through a web edge to another machine
// (package remote), or within one process.
//
// # Guarantees
//
// Frames that can change the log are numbered from 1, and the runner keeps each
// until an owner acknowledges it. Every commit records the last frame that it
// accounts for, so a new holder asks for the frames after that one and the log
// gets each exactly once.
//
// Orders are idempotent: a start or a stop by its generation, and a verdict by
// its generation and ask. An owner sends only what the log already holds, and
// after every attachment sends again whatever the runner may have missed.
//
// Only an owner begins a turn. An agent that starts to work by itself is held,
// and its runner sends a [Wake], until a start is stored and arrives like any other.
//
// An owner touches no workspace. What it needs done there between turns, such as
// a rewind, is a [Job] for a runner that is started for that alone.
//
// A runner obeys one connection, that of the highest [Term] it has seen.
//
// A network may lose packets. Either end then breaks the connection, and the
// owner attaches again just as a new holder would. So a lost packet, a NATS
// failover and a takeover all recover by the same path.
package runner
