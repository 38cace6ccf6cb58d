package fakechat

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Refusal is an answer that the service gives to some of the bot's calls, in place of carrying them out.
type Refusal struct {
	// Call is a part of the call's method and path, such as "chat.update" or "PATCH /api/v10/channels".
	Call string
	// Holding, if set, is a part of the call's body, as it is or as a form's value.
	Holding string
	Reply   Reply
}

// Refuse has the service answer so until lift is called. Each time counts as "refusal".
func (w World) Refuse(r Refusal) (lift func()) {
	defer w.locked()()
	w.c.refusals = append(w.c.refusals, &r)
	return func() {
		defer w.locked()()
		w.c.refusals = slices.DeleteFunc(w.c.refusals, func(other *Refusal) bool { return other == &r })
	}
}

// refusing puts the refusals in front of a fake's routes.
func (c *Core) refusing(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.Lock()
		refusals := slices.Clone(c.refusals)
		c.Unlock()
		for _, refusal := range refusals {
			if !strings.Contains(r.Method+" "+r.URL.Path, refusal.Call) {
				continue
			}
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if bytes.Contains(body, []byte(refusal.Holding)) || bytes.Contains(body, []byte(url.QueryEscape(refusal.Holding))) {
				c.Serve(w, func() Reply {
					c.Counts["refusal"]++
					return refusal.Reply
				})
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}
