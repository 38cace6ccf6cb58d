package webhook

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/intake"
)

const (
	// storeTimeout is for all of a delivery's writes together.
	storeTimeout = 30 * time.Second
	defaultWait  = 30 * time.Second
	maxWait      = 10 * time.Minute
)

func (e *edge) receive(w http.ResponseWriter, req *http.Request) {
	r := e.routes[req.PathValue("route")]
	switch {
	case r == nil:
		refuse(w, events.ErrNotFound.With("there is no route %q", events.Cut(req.PathValue("route"), 80)), nil)
		return
	case req.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, errMethod, nil)
		return
	}
	plan, err := r.read(w, req)
	var wait time.Duration
	if err == nil {
		wait, err = waitOf(req)
	}
	if err == nil && plan.Ignored != "" {
		e.requests.WithLabelValues(r.source(), "ignored").Inc()
		e.log.Info("a delivery was ignored", "source", r.source(), "reason", plan.Ignored)
		respond(w, http.StatusOK, "application/json", map[string]string{"status": "ignored", "reason": plan.Ignored})
		return
	}

	var got accepted
	if err == nil {
		// A sender that stops waiting may never retry, so its leaving stops nothing.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Context()), storeTimeout)
		defer cancel()
		got, err = e.ledger.accept(ctx, &r.action, plan)
	}
	e.note(r.source(), got, err)
	switch {
	case errors.Is(err, events.ErrConflict):
		refuse(w, err, new(e.answer(req, r, got.receipt)))
		return
	case err != nil:
		refuse(w, err, nil)
		return
	case len(plan.Missing) > 0 && !got.repeat:
		e.log.Warn("a payload lacks fields that its prompt names", "source", r.source(), "fields", plan.Missing)
	}

	a := e.answer(req, r, await(req, got.session, got.receipt, wait))
	status := http.StatusAccepted
	a.Duplicate = got.repeat
	if !got.repeat {
		a.Conversation = plan.Conversation
		a.Missing = plan.Missing
	}
	if got.repeat || r.scheme.WantsOK || wait > 0 && a.Status == events.Terminal {
		status = http.StatusOK
	}
	w.Header().Set("Location", a.URL)
	respond(w, status, "application/json", a)
}

// poll serves a receipt to whoever has its address.
func (e *edge) poll(w http.ResponseWriter, req *http.Request) {
	r := e.routes[req.PathValue("route")]
	id, input, ok := e.tickets.read(req.PathValue("route"), req.PathValue("ticket"))
	if r == nil || !ok {
		refuse(w, events.ErrNotFound.With("no receipt has that address"), nil)
		return
	}
	intake.Trust(req)
	wait, err := waitOf(req)
	var got accepted
	if err == nil {
		got.session, err = e.ledger.client.As(r.principal()).Session(req.Context(), id)
	}
	if err == nil {
		got.receipt, err = got.session.Receipt(req.Context(), input)
	}
	if err != nil {
		refuse(w, err, nil)
		return
	}
	got.receipt.InputID = input
	respond(w, http.StatusOK, "application/json", e.answer(req, r, await(req, got.session, got.receipt, wait)))
}

func waitOf(req *http.Request) (time.Duration, error) {
	query := req.URL.Query()
	text := query.Get("wait")
	if !query.Has("wait") {
		return 0, nil
	} else if text == "" || text == "true" {
		return defaultWait, nil
	}
	wait, err := time.ParseDuration(text)
	if _, bad := strconv.ParseUint(text, 10, 32); bad == nil {
		wait, err = time.ParseDuration(text + "s")
	}
	if err != nil || wait < 0 {
		return 0, events.ErrInvalid.With("wait is %q; give a time like 30s", events.Cut(text, 40))
	}
	return min(wait, maxWait), nil
}

// await returns the latest receipt that it can get in time. The input is stored, so a failure to read is no failure.
func await(req *http.Request, s *client.Session, r events.Receipt, wait time.Duration) events.Receipt {
	if wait == 0 || r.Status == events.Terminal {
		return r
	}
	intake.Release(req)
	ctx, cancel := context.WithTimeout(req.Context(), wait)
	defer cancel()
	if later, _ := s.Wait(ctx, r.InputID); later.Status != "" {
		later.InputID = r.InputID
		return later
	}
	return r
}

// note logs and counts a delivery. It never logs what the payload said.
func (e *edge) note(source string, got accepted, err error) {
	result := "accepted"
	switch {
	case errors.Is(err, intake.ErrBusy):
		result = "no_room"
		e.log.Info("a delivery was refused", "source", source, "error", err)
	case err != nil:
		p := problemOf(err)
		result = p.Code
		if p.Status >= 500 {
			e.log.Error("a delivery could not be stored", "source", source, "error", err)
		} else {
			e.log.Info("a delivery was refused", "source", source, "code", p.Code, "error", err)
		}
	case got.repeat:
		result = "duplicate"
	default:
		e.log.Debug("a delivery was stored", "source", source, "session", got.receipt.Session, "admission", got.receipt.Admission)
	}
	e.requests.WithLabelValues(source, result).Inc()
}
