package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/webhook/filters"
	"github.com/belay/belay/internal/edges/webhook/payloads"
	"github.com/belay/belay/internal/edges/webhook/replies"
	"github.com/belay/belay/internal/edges/webhook/schemes"
)

// Route is one webhook.
type Route struct {
	action
	// Config has its defaults filled in.
	Config config.Route

	scheme      schemes.Scheme
	limiter     *rate.Limiter
	filter      filters.Filter
	eventFields []payloads.Path
	idFields    []payloads.Path
	sessionKeys [][]payloads.Path
	// memory is how long a delivery is remembered, or zero for good.
	memory time.Duration
}

func newRoute(name string, c config.Route, cfg *config.Config) (r *Route, err error) {
	c.RateLimit = cmp.Or(c.RateLimit, 600)
	c.MaxBody = cmp.Or(c.MaxBody, 25<<20)
	c.MaxDepth = cmp.Or(c.MaxDepth, 128)
	if c.SessionKeys == nil {
		c.SessionKeys = []any{"hermes_session_id", "conversation_id"}
	}
	r = &Route{Config: c, limiter: rate.NewLimiter(rate.Limit(c.RateLimit)/60, c.RateLimit)}
	r.memory = cfg.Retention.Deliveries.Std()
	if c.MaxDepth > 10_000 {
		return nil, errors.New("max_depth may be at most 10000")
	}
	r.action, err = newAction("route", name, c.Action, cfg)
	if err != nil {
		return nil, err
	}
	r.scheme, err = schemes.Named(c.Scheme, c.SignatureHeader, c.TimestampHeader)
	if err != nil {
		return nil, fmt.Errorf("scheme: %w", err)
	}
	r.filter, err = filters.Parse("filters", c.Filters)
	if err != nil {
		return nil, err
	}
	r.idFields, err = parsePaths(c.IDFields)
	if err != nil {
		return nil, fmt.Errorf("id_fields: %w", err)
	}
	eventFields := []string{"event_type", "type", "event"}
	if field := cmp.Or(c.EventField, r.scheme.EventField); field != "" {
		eventFields = []string{field}
	}
	r.eventFields, err = parsePaths(eventFields)
	if err != nil {
		return nil, fmt.Errorf("event_field: %w", err)
	}
	for i, key := range c.SessionKeys {
		parts, compound := key.([]any)
		if !compound {
			parts = []any{key}
		}
		paths, err := parsePaths(parts)
		if err != nil || len(paths) == 0 {
			return nil, fmt.Errorf(`session_keys[%d] will not do; give a path like "ticket.id", or a list like ["account.id", "ticket.id"]`, i+1)
		}
		r.sessionKeys = append(r.sessionKeys, paths)
	}
	return r, nil
}

func parsePaths[T any](list []T) (paths []payloads.Path, err error) {
	paths = make([]payloads.Path, len(list))
	for i := 0; i < len(list) && err == nil; i++ {
		text, _ := any(list[i]).(string)
		paths[i], err = payloads.ParsePath(text)
	}
	return paths, err
}

// keys reads the secrets afresh, so a secret in a file rotates with no restart.
func (r *Route) keys() (keys [][]byte, err error) {
	for _, secret := range r.Config.AllSecrets() {
		text, err := secret.Resolve()
		if err != nil {
			return nil, err
		}
		if text == "" {
			return nil, errors.New("a secret is empty")
		}
		key, err := r.scheme.Key(text)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// Try is the plan for a body that is taken to be authentic. event, if not
// empty, stands for the header in which the route's sender names the type.
func (r *Route) Try(header http.Header, event string, body []byte) (Plan, error) {
	limit := int64(r.Config.MaxBody)
	if int64(len(body)) > limit {
		return Plan{}, payloads.TooLarge(limit)
	}
	body, err := payloads.Inflate(body, header.Get("Content-Encoding"), limit, nil)
	if err != nil {
		return Plan{}, err
	}
	return r.plan(header, event, body, "")
}

// plan does no I/O. stamp is what was signed besides the body.
func (r *Route) plan(header http.Header, event string, body []byte, stamp string) (Plan, error) {
	p, err := payloads.Decode(body, header.Get("Content-Type"), r.Config.MaxDepth)
	if err != nil {
		return Plan{}, err
	}
	p.Header = header // before the event, since event_field may name a header
	p.Event = events.Cut(cmp.Or(event, r.event(header, p)), 200)
	plan := Plan{Event: p.Event, Ignored: r.ignores(p), literal: !r.prompt.Fixed()}
	if plan.Ignored != "" {
		return plan, nil
	}
	plan.parts, err = r.conversation(p)
	if err != nil {
		return plan, err
	}
	plan.ID = r.idInBody(p)
	if plan.ID == "" {
		plan.ID = strings.TrimSpace(cmp.Or(header.Get(r.scheme.IDHeader), header.Get("Idempotency-Key"), header.Get("X-Request-ID")))
		plan.body = events.Digest(body)
	}
	if err := events.CheckKey("delivery's id", plan.ID); plan.ID != "" && err != nil {
		return plan, err
	}
	stamped := r.scheme.StampField != "" && p.Field(r.scheme.StampField).Exists()
	if stamped {
		plan.body = "" // A retry has a new time in it, and that is no mistake.
		if r.forgotten(p.Field(r.scheme.StampField)) {
			return Plan{Event: p.Event, Ignored: "it is older than retention.deliveries, so it may be a replay"}, nil
		}
	}
	// Most schemes leave the id unsigned, so a replay may come with a new one.
	if r.Config.Dedupe == "body" || stamped {
		plan.signed = events.Digest(body)
	} else if stamp != "" {
		plan.signed = stamp + events.Digest(body)
	}
	return r.complete(plan, p)
}

// forgotten reports whether a delivery with this time in its body may have been forgotten by now.
func (r *Route) forgotten(stamp payloads.Value) bool {
	milliseconds, err := strconv.ParseInt(stamp.Key(), 10, 64)
	return err == nil && r.memory > 0 && time.Since(time.UnixMilli(milliseconds)) > r.memory
}

func (r *Route) event(header http.Header, p payloads.Payload) string {
	if event := header.Get(r.scheme.EventHeader); event != "" && r.Config.EventField == "" {
		return event
	}
	for _, path := range r.eventFields {
		if event := p.Get(path).Key(); event != "" {
			return event
		}
	}
	return ""
}

func (r *Route) ignores(p payloads.Payload) string {
	wanted := func(event string) bool {
		return strings.EqualFold(event, p.Event) || strings.EqualFold(event, p.Event+"."+p.Field("action").Key())
	}
	switch listed := slices.ContainsFunc(r.Config.Events, wanted); {
	case !listed && p.Event == "ping":
		return "it is a ping"
	case !listed && len(r.Config.Events) > 0:
		return fmt.Sprintf("the event %q is not one of the route's", p.Event)
	case replies.OwnComment(p):
		return "the comment is Belay's own"
	}
	if unmet := r.filter(p); unmet != "" {
		return "it does not pass the filter: " + unmet
	}
	return ""
}

// conversation returns the values of the first session key that has them all.
func (r *Route) conversation(p payloads.Payload) ([]string, error) {
	for _, paths := range r.sessionKeys {
		parts := make([]string, len(paths))
		for i, path := range paths {
			parts[i] = p.Get(path).Key()
		}
		if !slices.Contains(parts, "") {
			return parts, events.CheckKey(fmt.Sprintf("conversation's id in %v", paths), strings.Join(parts, "/"))
		}
	}
	return nil, nil
}

// idInBody is the value of the id's one field, or a digest where there are several.
func (r *Route) idInBody(p payloads.Payload) string {
	var values []string
	for _, path := range r.idFields {
		v := p.Get(path)
		if len(r.idFields) == 1 && v.Key() != "" {
			return v.Key()
		}
		values = append(values, cmp.Or(v.Key(), strings.TrimSpace(v.Text())))
	}
	switch {
	case len(values) > 0 && !slices.Contains(values, ""):
		return events.Digest(toJSON(values))[:32]
	case r.scheme.IDField != "":
		return p.Field(r.scheme.IDField).Key()
	}
	return ""
}
