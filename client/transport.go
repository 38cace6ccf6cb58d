package client

import (
	"context"
	"io"
	"iter"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
)

// transport is how a client reaches Belay. What is common to all transports,
// such as checking input and choosing the target of a control, is above it.
type transport interface {
	open(ctx context.Context, spec events.Spec) (link, error)
	find(ctx context.Context, by events.Principal, idOrName string) (link, error)
	// review finds a session that is not shared with a reviewer, and reviews lists what waits in those.
	review(ctx context.Context, by events.Principal, idOrName string) (link, error)
	reviews(ctx context.Context, c *Client) ([]Waiting, error)
	list(ctx context.Context, by events.Principal, q Query) (Page, error)
	search(ctx context.Context, by events.Principal, q SearchQuery, patience time.Duration) (SearchResult, error)
	feed(ctx context.Context, by events.Principal, cursor string, patience time.Duration) iter.Seq2[FeedItem, error]
	spending(ctx context.Context, by events.Principal, q SpendingQuery, patience time.Duration) (Spending, error)
	caps(ctx context.Context, by events.Principal) (Caps, error)
	liftCap(ctx context.Context, by events.Principal, lift Lift) (Caps, error)
	grants(ctx context.Context, by events.Principal) ([]events.Grant, error)
	revoke(ctx context.Context, by events.Principal, g events.Grant) error
	agentSessions(ctx context.Context, by events.Principal, q AgentQuery) (events.AgentSessions, error)
	runners(ctx context.Context, by events.Principal) ([]Runner, error)
	close()
}

// link is one principal's way to one session. It refuses reads that the
// principal may not make.
type link interface {
	// summary is the session as it was when the link was made.
	summary() events.Summary
	// send stores a command, whose prompt is whole, and returns once its
	// receipt has come as far as the goal.
	send(ctx context.Context, c events.Command, goal recovery.Goal) (events.Receipt, error)
	receipt(ctx context.Context, input string, until recovery.Stage) (events.Receipt, error)
	// fork finds or creates the session that a completed fork command allowed.
	fork(ctx context.Context, input, name string, turn uint64) (link, error)

	// state and follow give a brief state, and history leaves a large turn as its preview.
	state(ctx context.Context) (*events.State, error)
	follow(ctx context.Context) (follower, error)
	events(ctx context.Context, after uint64, live bool) iter.Seq2[events.Event, error]
	history(ctx context.Context, cursor string, limit int) (History, error)

	rights(ctx context.Context) (Rights, error)
	lastRead(ctx context.Context) (uint64, error)
	markRead(ctx context.Context, turn uint64) error

	blob(ctx context.Context, b events.Blob) ([]byte, error)
	openBlob(ctx context.Context, b events.Blob) (io.ReadCloser, error)
	upload(ctx context.Context, data []byte) (events.Blob, error)
	offerMCP(server events.MCPServer) (stop func(), err error)
}

type follower interface {
	Next(ctx context.Context) (Update, error)
	State() *events.State
	Close()
}
