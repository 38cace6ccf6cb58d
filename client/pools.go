package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// Healthy returns nil if commands can be stored and logs read. It is for admins.
func (c *Client) Healthy(ctx context.Context) error {
	d, err := c.operator("checking the store")
	if err != nil {
		return err
	}
	return d.store.Healthy(ctx)
}

// Pool is a group of owners, and the work that is waiting for them.
type Pool struct {
	Name   string  `json:"name"`
	Owners []Owner `json:"owners"`
	// Backlog counts the sessions whose inbox is not empty, and Commands what is
	// in those inboxes. Both include recent commands that are done and not yet trimmed.
	Backlog  int    `json:"backlog"`
	Commands uint64 `json:"commands"`
}

// Owner is a live process that holds sessions.
type Owner struct {
	ID      string    `json:"id"`
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	// Agents are those that sessions may choose, the default first.
	Agents      []string `json:"agents"`
	Sessions    int      `json:"sessions"`
	MaxSessions int      `json:"max_sessions"`
	Turns       int      `json:"turns"`
	Draining    bool     `json:"draining"`
	// Runners counts the processes that hold its sessions' agents. Adopted counts
	// the turns that it has carried on after another owner.
	Runners int `json:"runners"`
	Adopted int `json:"adopted"`
}

// Pools lists every pool that has an owner or a backlog. It takes about a
// second, to hear from every owner, and is for admins.
func (c *Client) Pools(ctx context.Context) ([]Pool, error) {
	d, err := c.operator("listing owners")
	if err != nil {
		return nil, err
	}
	beats, err := d.store.Owners(ctx)
	if err != nil {
		return nil, err
	}
	backlog, err := d.store.Backlog(ctx, "")
	if err != nil {
		return nil, err
	}
	pools := map[string]Pool{}
	for _, id := range slices.Sorted(maps.Keys(beats)) {
		b := beats[id]
		p := pools[b.Pool]
		p.Name = b.Pool
		p.Owners = append(p.Owners, Owner{
			ID: b.Owner, Host: b.Host, PID: b.PID, Version: b.Version, Started: b.Started, Agents: b.Agents,
			Sessions: b.Sessions, MaxSessions: b.MaxSessions, Turns: b.Turns, Draining: b.Draining,
			Runners: b.Runners,
			Adopted: b.Adopted,
		})
		pools[b.Pool] = p
	}
	for at, count := range backlog {
		p := pools[at.Pool]
		p.Name = at.Pool
		p.Backlog++
		p.Commands += count
		pools[at.Pool] = p
	}
	return slices.SortedFunc(maps.Values(pools), func(a, b Pool) int { return cmp.Compare(a.Name, b.Name) }), nil
}
