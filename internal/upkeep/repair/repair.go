// Package repair makes a damaged store usable again.
//
// It cannot bring back what was lost. It makes sure that nothing runs twice and
// that no right returns because of the loss, and it marks each hole where the
// people concerned will see it. Every step can be repeated, so a repair that was
// cut short is finished by the next.
package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/events"
	"github.com/belay/belay/streams"
)

// Options says what is known of the damage, and who is repairing it.
type Options struct {
	// Check finds what the ledger and the files show. The logs are searched for more.
	Check func(context.Context) (streams.Damage, error)
	By    events.Principal
	// KeepDir gets a copy of each log that is rewritten or removed.
	KeepDir string
	// Users and Budget are the configuration's.
	Users  []events.User
	Budget events.Budget
	// Begin is called before the first change, if there is anything to repair.
	Begin func(streams.Damage) error
}

// Report says what was lost, and what was done about it.
type Report struct {
	// Losses is empty if the store was sound, and then nothing was changed.
	Losses   streams.Damage `json:"losses"`
	Sessions []Session      `json:"sessions"`
	// Held counts the sessions whose pending inputs are held.
	Held int `json:"held"`
	// TokensEnded says that every token, pairing code and grant was ended.
	TokensEnded bool `json:"tokens_ended"`
	// Users says what was done to, or is amiss with, each user that needed it.
	Users []string `json:"users,omitempty"`
	// KeptIn is the folder that has the damaged bytes.
	KeptIn string `json:"kept_in,omitempty"`
}

// Session says what became of one session.
type Session struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	// Notice is what its log now says.
	Notice string `json:"notice"`
}

type run struct {
	Options
	store  *streams.Store
	holder string // of the commits that it writes
	now    time.Time
	survey
	damage streams.Damage

	mu     sync.Mutex
	report Report
}

// Run repairs a provisioned store on which no owner or edge is running.
func Run(ctx context.Context, store *streams.Store, o Options) (Report, error) {
	r := &run{
		Options: o,
		store:   store,
		holder:  streams.RepairHolder + ulid.Make().String(),
		now:     time.Now().UTC().Truncate(time.Millisecond),
	}
	if err := r.find(ctx); err != nil {
		return Report{}, err
	}
	if len(r.damage) == 0 {
		return Report{Losses: streams.Damage{}, Sessions: []Session{}}, nil
	}
	if err := r.confirm(ctx); err != nil {
		return Report{}, err
	}
	r.report = Report{Losses: r.damage, Sessions: []Session{}, KeptIn: r.KeepDir}

	err := r.begin(ctx)
	if err == nil {
		err = r.eachSession(ctx, r.mend)
	}
	if err == nil && r.damage.Has(streams.Buckets) {
		err = r.endRights(ctx)
	}
	if err == nil {
		err = r.end(ctx)
	}
	slices.SortFunc(r.report.Sessions, func(a, b Session) int { return cmp.Compare(a.ID, b.ID) })
	return r.report, err
}

// find looks at every session before any is changed, since what is done to one
// depends on what any has lost.
func (r *run) find(ctx context.Context) (err error) {
	r.damage, err = r.Check(ctx)
	if err != nil {
		return err
	}
	unreadable, err := r.store.CheckReadable(ctx)
	if err != nil {
		return err
	}
	if len(unreadable) > 0 {
		return errUnreadable(unreadable)
	}
	r.survey, err = takeSurvey(ctx, r.store)
	if err != nil {
		return err
	}
	r.report = Report{}
	if err := r.eachSession(ctx, r.examine); err != nil {
		return err
	}
	slices.SortStableFunc(r.report.Losses, func(a, b streams.Loss) int { return cmp.Compare(a.Session, b.Session) })
	r.damage = r.damage.With(r.report.Losses...)
	return nil
}

func errUnreadable(damage streams.Damage) error {
	return events.ErrCorrupt.With("a repair would drop all that follows a message which the server cannot read; "+
		"docs/damage.md says what to do first\n  %s", damage[0])
}

// confirm looks again through other nodes of a cluster. If only one has lost
// something, a repair would write over what the others still have.
func (r *run) confirm(ctx context.Context) error {
	leaders, err := r.store.ChangeLeaders(ctx)
	if err != nil || len(leaders) == 0 {
		return err
	}
	first := r.damage
	if err := r.find(ctx); err != nil {
		return err
	}
	if loss, found := onlyIn(first, r.damage); found {
		return events.ErrCorrupt.With("nothing was changed, because node %s has lost what another still has; replace that node\n  %s",
			leaders[loss.Stream], loss)
	}
	if loss, found := onlyIn(r.damage, first); found {
		return events.ErrCorrupt.With("nothing was changed, because the node that now leads %s has lost what another still has; "+
			"replace that node\n  %s", loss.Stream, loss)
	}
	return nil
}

// onlyIn finds a loss of a stream or session that has none in the other list.
func onlyIn(damage, other streams.Damage) (streams.Loss, bool) {
	known := map[[2]string]bool{}
	for _, loss := range other {
		known[[2]string{loss.Stream, loss.Session}] = true
	}
	for _, loss := range damage {
		if !known[[2]string{loss.Stream, loss.Session}] {
			return loss, true
		}
	}
	return streams.Loss{}, false
}

// listLosses has one on each line.
func (r *run) listLosses() (lines []byte) {
	for _, loss := range r.damage {
		lines = fmt.Appendln(lines, loss)
	}
	return lines
}

func (r *run) begin(ctx context.Context) error {
	if err := r.keep("losses.txt", r.listLosses()); err != nil {
		return err
	}
	if err := r.Begin(r.damage); err != nil {
		return err
	}
	return r.store.BeginRepair(ctx, r.damage)
}

func (r *run) end(ctx context.Context) error {
	err := r.store.RecordAct(ctx, events.AdminAct{
		Act:     "store.repaired",
		Subject: r.KeepDir,
		Detail:  events.Cut(string(r.listLosses()), events.MaxInline),
		By:      r.By,
	})
	if err != nil {
		return err
	}
	return r.store.EndRepair(ctx)
}

// eachSession takes the system log first, because the others are judged by it and append to it.
func (r *run) eachSession(ctx context.Context, do func(context.Context, *session) error) error {
	one := func(ctx context.Context, id string) error {
		s, err := r.readSession(ctx, id)
		if unreadable, found := errors.AsType[streams.Damage](err); found {
			return errUnreadable(unreadable)
		}
		if err == nil {
			err = do(ctx, s)
		}
		if err != nil {
			return fmt.Errorf("session %s: %w", id, err)
		}
		return nil
	}
	if err := one(ctx, streams.SystemLog); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, id := range slices.Sorted(maps.Keys(r.ids)) {
		if id != streams.SystemLog {
			group.Go(func() error { return one(ctx, id) })
		}
	}
	return group.Wait()
}

// note changes the report.
func (r *run) note(change func(*Report)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.report)
}
