// Package chattest is the conformance suite for a [chat.Platform]. It runs the
// real engine, an owner and NATS inside the test, and plays the people on a
// fake of the platform's service.
package chattest

import (
	"time"

	"github.com/belay/belay/chat"
)

// Service is a fake chat service, as its users see it. It refuses what the real
// one refuses. Its methods are called concurrently, and none waits for the bot.
// Accounts are ids that NewAccount made.
type Service interface {
	// Platform returns a new copy of the platform under test, pointed at this service.
	Platform() chat.Platform

	// NewAccount makes a person who is in every channel and may be sent direct messages.
	NewAccount(name string) (id string)
	// NewChannel makes a chat for several people, with threads if the service has any.
	NewChannel() (id string)
	// DirectWith is the place of an account's direct messages with the bot.
	DirectWith(account string) chat.Place
	// Threads lists a chat's threads that the bot has opened or posted in, oldest first.
	Threads(chatID string) []chat.Place

	// Say has a person write a message, and returns its id. While no copy listens,
	// the service does with it what the real one does.
	Say(account string, in chat.Place, m Said) (id string)
	// Press has a person press a button, even one that the message no longer has.
	Press(account string, in chat.Place, message, data string)
	// Shown lists the bot's messages in a place as they stand now, oldest first.
	Shown(in chat.Place) []Shown
	// Notices lists what was shown to one person alone in answer to their presses.
	Notices(account string) []string

	// Remove deletes a thread or, given direct messages, has the person block the bot.
	Remove(place chat.Place)
	// Limit answers the bot's next write to a chat with a rate limit of that length.
	Limit(chatID string, retryAfter time.Duration)
	// SetFaults replaces the faults in force.
	SetFaults(Faults)
	// Violations lists what the bot has done wrong: a write to a chat before its
	// retry time, text that is too long or malformed, a notification of anyone.
	Violations() []string
}

// Forms is a [Service] on which a button can open a form.
type Forms interface {
	// Fill has a person send the form that they were shown. It returns false if there is none yet.
	Fill(account, text string) bool
}

// Said is a person's message.
type Said struct {
	Text string
	// Mention has it begin by naming the bot.
	Mention bool
	// ReplyTo quotes a message, where the service can.
	ReplyTo string
	Files   []chat.File
}

// Shown is a message of the bot's.
type Shown struct {
	ID string
	// Text is what a reader sees: no markup and no escapes.
	Text    string
	Buttons []chat.Button
	Files   []chat.File
}

// Faults are what goes wrong. Each rate is the share of the bot's writes (posts,
// edits, uploads and new threads) that it befalls, from 0 to 1.
type Faults struct {
	// Twice delivers every message and click two times.
	Twice bool
	// Fail answers with a server error, and the write has no effect.
	Fail float64
	// Drop closes the connection after the write took effect.
	Drop float64
	// Limit answers with the shortest rate limit that the service can express.
	Limit float64
}
