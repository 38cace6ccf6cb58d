package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/edges/webhook/payloads"
	"github.com/belay/belay/internal/edges/webhook/replies"
)

var (
	errRateLimited = &events.Error{Code: "rate_limited", Message: "there are too many requests"}
	errMethod      = &events.Error{Code: "method_not_allowed", Message: "a webhook takes only POST"}
)

var statuses = map[string]int{
	events.ErrInvalid.Code:         http.StatusBadRequest,
	events.ErrUnauthenticated.Code: http.StatusUnauthorized,
	events.ErrForbidden.Code:       http.StatusForbidden,
	replies.ErrNotAllowed.Code:     http.StatusForbidden,
	events.ErrNotFound.Code:        http.StatusNotFound,
	errMethod.Code:                 http.StatusMethodNotAllowed,
	events.ErrConflict.Code:        http.StatusConflict,
	events.ErrTooLarge.Code:        http.StatusRequestEntityTooLarge,
	payloads.ErrMediaType.Code:     http.StatusUnsupportedMediaType,
	errRateLimited.Code:            http.StatusTooManyRequests,
	events.ErrUnavailable.Code:     http.StatusServiceUnavailable,
	events.ErrStoreFull.Code:       http.StatusInsufficientStorage,
}

// answer is a receipt, and where to read it again.
type answer struct {
	events.Receipt
	URL          string   `json:"receipt_url"`
	Conversation string   `json:"conversation_id,omitempty"`
	Duplicate    bool     `json:"duplicate,omitempty"`
	Missing      []string `json:"missing_fields,omitempty"`
}

// answer gives the address as the sender knows this edge. Only that sender sees it.
func (e *edge) answer(req *http.Request, r *Route, receipt events.Receipt) answer {
	scheme := "http"
	if req.TLS != nil || req.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	ticket := e.tickets.issue(r.Name, receipt.Session, receipt.InputID)
	return answer{Receipt: receipt, URL: scheme + "://" + req.Host + "/webhooks/" + r.Name + "/receipts/" + ticket}
}

// problem is an RFC 9457 document.
type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// First is the receipt of the delivery that has the id, after a conflict.
	First *answer `json:"receipt,omitempty"`
}

func problemOf(err error) problem {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		err = events.ErrUnavailable
	}
	p := problem{Status: http.StatusInternalServerError, Code: "internal", Detail: "the edge failed; its log says why"}
	if coded, ok := errors.AsType[*events.Error](err); ok && statuses[coded.Code] != 0 {
		p.Status = statuses[coded.Code]
		p.Code = coded.Code
		p.Detail = err.Error()
	}
	p.Title = http.StatusText(p.Status)
	return p
}

func refuse(w http.ResponseWriter, err error, first *answer) {
	p := problemOf(err)
	p.First = first
	if p.Status >= 500 {
		w.Header().Set("Retry-After", "5")
	}
	respond(w, p.Status, "application/problem+json", p)
}

func respond(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute))
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // A sender that has left can ask again.
}
