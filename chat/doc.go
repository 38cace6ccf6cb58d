// Package chat connects sessions to chat services. [Run] is the engine, and
// holds all the logic; a [Platform] holds only transport and rendering. Package
// chattest checks a platform against the engine.
//
// The engine has two halves, which never call each other:
//
//   - internal/inbound turns messages and clicks into commands. What a message
//     means is decided once, and stored as a job under the message's id.
//   - internal/outbound turns a session's log into messages. What a binding has
//     yet to show is folded into a feed, and stored with the binding's cursor.
//
// They meet in internal/store, which knows the session and the cards of each
// place, and both write through internal/send, which posts a message once.
//
// Any number of copies may run, and any may be killed at any moment, because
// each step is stored before it is taken. An idle binding is a few stored
// records, and costs a running engine nothing.
package chat
