package inbound

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/belay/belay/chat/internal/chat"
	"github.com/belay/belay/chat/internal/lease"
	"github.com/belay/belay/chat/internal/store"
	"github.com/belay/belay/chat/internal/words"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
)

// keepJobs is how long a message is remembered to have been handled.
const keepJobs = 30 * 24 * time.Hour

// job is what a message or click means, and how much of that is left to do.
// The steps run in the order of the fields, and each is cleared when it is done.
// A finished job stays, without anyone's words, so that a repeat does nothing.
type job struct {
	Key   string           `json:"key"`
	At    time.Time        `json:"at"`
	Place chat.Place       `json:"place,omitzero"`
	By    events.Principal `json:"by,omitzero"`

	// Unread is a message that is still to be interpreted, once the job After has had its effect.
	Unread *chat.Message `json:"unread,omitempty"`
	After  string        `json:"after,omitempty"`
	// Held is Unread for a send that has files or quotations, or is in parts. Gathering says that more may come.
	Held      []chat.Message `json:"held,omitempty"`
	Gathering bool           `json:"gathering,omitempty"`
	// Change is an edit or a deletion that is still to be applied.
	Change *chat.Message `json:"change,omitempty"`

	// Session is the one that the other steps are about.
	Session string         `json:"session,omitempty"`
	Join    *join          `json:"join,omitempty"`
	Input   *client.Input  `json:"input,omitempty"`
	Answer  *events.Answer `json:"answer,omitempty"`

	Notes []*note `json:"notes,omitempty"`
	// Private says that the notes are for the sender alone.
	Private bool `json:"private,omitempty"`
	// Await is the input id of a control whose refusal would otherwise go unseen.
	Await string `json:"await,omitempty"`
	// Failure is why the job stopped short.
	Failure string `json:"failure,omitempty"`

	// The rest outlasts the job, for edits. Head is the job of the send that this message is a
	// later part of. Sender is an account, and is set if the send was for the bot.
	Head     string    `json:"head,omitempty"`
	Sender   string    `json:"sender,omitempty"`
	Parts    []part    `json:"parts,omitempty"`
	Prompted *prompted `json:"prompted,omitempty"`

	// opened is Session, in the copy that has just read the message. It spares loading that again.
	opened *client.Session
}

// join binds a job's session to its place.
type join struct {
	// Thread is set while the place is a thread that has yet to be opened.
	Thread *newThread `json:"thread,omitempty"`
	// Replace has the session take the place of the one that is there.
	Replace bool `json:"replace,omitempty"`
	Direct  bool `json:"direct,omitempty"`
	// Message is the one that asked, if any.
	Message string `json:"message,omitempty"`
}

func messageKey(chatID, id string) string { return store.Address(chat.Place{Chat: chatID, Thread: id}) }

func (j *job) unread() bool { return j.Unread != nil || len(j.Held) > 0 }

// putOff keeps a message to be read later, in the form that the first release knows if that will do.
func (j *job) putOff(m chat.Message) {
	j.Sender = m.From.ID
	if len(m.Quotes) == 0 && len(m.Attachments) == 0 && m.Unreadable == "" && m.Edited.IsZero() && !j.Private {
		j.Unread = &m
	} else {
		j.Held = []chat.Message{m}
	}
}

// messages are those that are still to be read.
func (j *job) messages() []chat.Message {
	if j.Unread != nil {
		return []chat.Message{*j.Unread}
	}
	return j.Held
}

// has reports whether a message is a part of the job's send.
func (j *job) has(id string) bool {
	return j.sum(id) != "" || slices.ContainsFunc(j.Held, func(m chat.Message) bool { return m.ID == id })
}

// sum is the hash of a part's text as it was read, or empty.
func (j *job) sum(id string) string {
	if i := slices.IndexFunc(j.Parts, func(p part) bool { return p.ID == id }); i >= 0 {
		return j.Parts[i].Sum
	}
	return ""
}

// acted reports whether the job has had its effect on the session, so that the
// next message may have its own.
func (j *job) acted() bool {
	return !j.unread() && j.Change == nil && j.Join == nil && j.Input == nil && j.Answer == nil
}

func (j *job) done() bool { return j.acted() && len(j.Notes) == 0 && j.Await == "" }

// needsLease reports whether two copies must not take the job's next steps at once.
func (j *job) needsLease() bool {
	return j.unread() || j.Change != nil || j.Join != nil && (j.Join.Thread != nil || j.Join.Replace)
}

func (j *job) say(markdown string) {
	if markdown != "" {
		j.Notes = append(j.Notes, &note{Text: markdown})
	}
}

func (j *job) clearCommands() {
	j.Join = nil
	j.Input = nil
	j.Answer = nil
}

// refuse drops the steps that are left, and says why.
func (j *job) refuse(why *events.Error) {
	j.Unread = nil
	j.Held = nil
	j.Prompted = nil
	j.clearCommands()
	j.Failure = why.Message
	j.say(words.Warning(why.Message))
}

func (j *job) encode() json.RawMessage {
	if j.done() {
		return plain.JSON(job{
			Key: j.Key, At: j.At, Place: j.Place, Failure: j.Failure,
			Head: j.Head, Sender: j.Sender, Parts: j.Parts, Prompted: j.Prompted,
		})
	}
	return plain.JSON(j)
}

// decodeJob reads no record as a finished job.
func decodeJob(data json.RawMessage) (*job, error) {
	j := &job{}
	if data == nil {
		return j, nil
	}
	return j, json.Unmarshal(data, j)
}

func (r records) job(ctx context.Context, key string) (*job, error) {
	e, err := r.jobs.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return decodeJob(e.Value.Value)
}

// editJob changes a job that nobody has leased.
func (e *Engine) editJob(ctx context.Context, key string, edit func(*job) bool) error {
	return store.Update(ctx, e.records.jobs, key, func(record *lease.Record) bool {
		j, err := decodeJob(record.Value)
		if err != nil || !edit(j) {
			return false
		}
		record.Value = j.encode()
		return true
	})
}

// forgetJobs removes the jobs from before a time. They come in the order written,
// so it reads only one more than it removes.
func (r records) forgetJobs(ctx context.Context, until time.Time) error {
	for entry, err := range r.jobs.All(ctx) {
		if err != nil {
			return err
		}
		j, err := decodeJob(entry.Value.Value)
		if err != nil || j.At.After(until) {
			return err
		}
		if err := r.jobs.Delete(ctx, j.Key, entry.Revision); err != nil {
			return err
		}
	}
	return nil
}
