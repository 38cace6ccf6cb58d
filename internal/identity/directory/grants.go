package directory

import (
	"context"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// sharedGrant is a directory grant. A revoked one stays until it would have
// expired, or the session that gave it could share it again after a takeover.
type sharedGrant struct {
	events.Grant
	Revoked bool `json:"revoked,omitempty"`
}

func grantBucket(store *streams.Store, identity ...string) streams.Bucket[sharedGrant] {
	return streams.NewBucket[sharedGrant](store, "grants", identity...)
}

func grantKey(g events.Grant) string { return g.Session + "/" + g.ID }

// Share makes a logged directory grant known to every session. Sharing it
// again changes nothing. It also clears away the granter's long-expired grants.
func (d *Directory) Share(ctx context.Context, g events.Grant, now time.Time) error {
	bucket := grantBucket(d.store, g.By.Identity())
	if _, err := bucket.Create(ctx, grantKey(g), sharedGrant{Grant: g}); err != nil {
		return err
	}
	for e, err := range bucket.All(ctx) {
		// The day's margin is for owners whose clocks are behind.
		if err == nil && !e.Value.Live(now.Add(-24*time.Hour)) {
			err = bucket.Delete(ctx, grantKey(e.Value.Grant), e.Revision)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Grants lists the live directory grants of one [events.Principal.Identity], or
// everyone's if none is given.
func (d *Directory) Grants(ctx context.Context, now time.Time, identity ...string) ([]events.Grant, error) {
	var live []events.Grant
	for e, err := range grantBucket(d.store, identity...).All(ctx) {
		if err != nil {
			return nil, err
		}
		if !e.Value.Revoked && e.Value.Live(now) {
			live = append(live, e.Value.Grant)
		}
	}
	return live, nil
}

// Revoke ends a directory grant.
func (d *Directory) Revoke(ctx context.Context, by events.Principal, g events.Grant) error {
	err := grantBucket(d.store, g.By.Identity()).Update(ctx, grantKey(g), func(streams.Entry[sharedGrant]) (sharedGrant, error) {
		return sharedGrant{Grant: g, Revoked: true}, nil
	})
	if err != nil {
		return err
	}
	return d.store.RecordAct(ctx, events.AdminAct{
		Act:     "grant.revoked",
		Subject: grantKey(g),
		Detail:  g.Covers(),
		By:      by,
	})
}
