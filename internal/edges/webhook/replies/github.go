package replies

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/chat/markup"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/edges/allowlist"
	"github.com/belay/belay/internal/edges/webhook/payloads"
	"github.com/belay/belay/internal/edges/webhook/templates"
	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/internal/surface/describe"
	"github.com/belay/belay/internal/surface/printed"
)

const (
	// maxComment is below GitHub's 65,536 characters, with room for the mark.
	maxComment = 65_000
	perPage    = 100
	maxPages   = 30
)

var (
	repoForm   = lazy.Regexp(`^[\w-][\w.-]{0,99}/\.?[\w-][\w.-]{0,99}$`)
	numberForm = lazy.Regexp(`^[1-9]\d{0,17}$`)
	markForm   = lazy.Regexp(`<!-- belay:msg_[0-9a-f]+ -->\s*$`)
)

// OwnComment reports whether a payload is about a comment that Belay wrote.
// Answering those would never end.
func OwnComment(p payloads.Payload) bool {
	return markForm().MatchString(p.Field("comment", "body").Text())
}

// github comments on an issue or pull request. GitHub has no idempotency key, so
// each comment ends in a hidden mark, which is looked for before it is posted.
type github struct {
	config config.GitHubReply
	client *http.Client
}

func newGitHub(cfg config.GitHubReply) (Sender, error) {
	cfg.APIURL = strings.TrimSuffix(cmp.Or(cfg.APIURL, "https://api.github.com"), "/")
	cfg.Repo = cmp.Or(cfg.Repo, "{repository.full_name}")
	if _, err := allowlist.ParseURL(cfg.APIURL); err != nil {
		return nil, fmt.Errorf("github.api_url %w", err)
	}
	return &github{cfg, &http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if allowlist.Origin(next.URL) != allowlist.Origin(via[0].URL) {
			return http.ErrUseLastResponse
		}
		return keepsMethod(next, via)
	}}}, nil
}

func (g *github) Aim(p payloads.Payload, t Target) (_ Target, err error) {
	t.Repo, err = templates.Parse(g.config.Repo).Strict(p, strings.Clone)
	t.Number = cmp.Or(p.Field("issue", "number").Key(), p.Field("pull_request", "number").Key())
	if g.config.Number != "" && err == nil {
		t.Number, err = templates.Parse(g.config.Number).Strict(p, strings.Clone)
	}
	switch {
	case err != nil:
		return t, err
	case !repoForm().MatchString(t.Repo):
		return t, events.ErrInvalid.With("%q is not a repository's OWNER/NAME", events.Cut(t.Repo, 80))
	case !numberForm().MatchString(t.Number):
		return t, events.ErrInvalid.With(
			"the payload names no issue or pull request to comment on; narrow the route's events, or set github.number")
	}
	return t, nil
}

func (g *github) Describe(t Target) string {
	if t.Repo == "" {
		return "GitHub comment"
	}
	return "GitHub comment on " + t.Repo + "#" + t.Number
}

func (g *github) Ready() error {
	_, err := g.config.Token.Resolve()
	return err
}

func (g *github) retryFor() time.Duration { return defaultRetryFor }

func (g *github) send(ctx context.Context, t Target, m Message) error {
	text := m.Text
	mark := "<!-- belay:" + m.ID + " -->"
	if m.printed {
		text = outputBlock(text)
	}
	if m.Outcome != events.Completed {
		// The reason stays in the log: it may name paths, and a comment may be public.
		text = fmt.Sprintf("Belay has no answer to this: the request ended as `%s` (`%s`).", m.Outcome, m.Code)
	}
	if c := m.Changes; c != nil {
		changes := describe.Changes(events.Changes{Stat: c.Stat, Shared: c.Shared, Late: c.Late})
		text += "\n" + markup.Block("", plain.Text(changes))
	}
	if m.Denied > 0 {
		// First, so that no cut and no open code fence can hide it.
		text = "> Belay: the work may not be done, with " + describe.Unmet(m.Denied, m.Expired) + ".\n\n" + text
	}
	switch {
	case t.Repo == "":
		return errSettingsChanged
	case !m.Final || strings.TrimSpace(text) == "":
		return nil
	}
	path := fmt.Sprintf("/repos/%s/issues/%s/comments", t.Repo, t.Number)
	posted, err := g.posted(ctx, path, mark, m.Timestamp.Add(-time.Hour))
	if err == nil && !posted {
		body, _ := json.Marshal(map[string]string{"body": events.Cut(text, maxComment) + "\n\n" + mark}) // strings always encode
		err = g.call(ctx, http.MethodPost, path, body, nil)
	}
	return err
}

// outputBlock cuts before it fences, so that the block is closed and leaves room for what follows it.
func outputBlock(output string) string {
	text := printed.Text(output)
	if strings.TrimSpace(text) == "" {
		return ""
	}
	return strings.Trim(markup.Block("", events.Cut(text, maxComment-5000)), "\n")
}

func (g *github) posted(ctx context.Context, path, mark string, since time.Time) (bool, error) {
	for page := 1; page <= maxPages; page++ {
		var comments []struct{ Body string }
		query := fmt.Sprintf("?since=%s&per_page=%d&page=%d", since.UTC().Format(time.RFC3339), perPage, page)
		if err := g.call(ctx, http.MethodGet, path+query, nil, &comments); err != nil {
			return false, err
		}
		for _, c := range comments {
			if strings.Contains(c.Body, mark) {
				return true, nil
			}
		}
		if len(comments) != perPage {
			break
		}
	}
	return false, nil
}

func (g *github) call(ctx context.Context, method, path string, body []byte, result any) error {
	token, err := g.config.Token.Resolve()
	if err != nil {
		return err
	}
	r, err := http.NewRequestWithContext(ctx, method, g.config.APIURL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Accept", "application/vnd.github+json")
	r.Header.Set("X-GitHub-Api-Version", "2022-11-28")
	err = do(g.client, r, result)
	if refusal, ok := errors.AsType[statusError](err); ok {
		return explain(refusal)
	}
	return err
}

// explain adds GitHub's own words to a refusal, and says whether and when to try again.
// A refused token may be replaced, and a 403 may be a rate limit, so those are tried again.
func explain(refusal statusError) error {
	if refusal.retryAfter == 0 && refusal.header.Get("X-Ratelimit-Remaining") == "0" {
		if reset, err := strconv.ParseInt(refusal.header.Get("X-Ratelimit-Reset"), 10, 64); err == nil {
			refusal.retryAfter = time.Until(time.Unix(reset+1, 0))
		}
	}
	var answer struct {
		Message string
		Errors  []struct{ Message string }
	}
	_ = json.Unmarshal(refusal.body, &answer) // whatever can be read of it is enough
	words := answer.Message
	for _, detail := range answer.Errors {
		if detail.Message != "" {
			words += "; " + detail.Message
		}
	}
	var err error = refusal
	if words != "" {
		err = fmt.Errorf("%w: %s", refusal, plain.Line(events.Cut(words, 300)))
	}
	switch refusal.status {
	case http.StatusNotFound:
		return permanentError{fmt.Errorf("%w: the issue is gone, or the token cannot see it", err)}
	case http.StatusGone, http.StatusUnprocessableEntity:
		return permanentError{err}
	}
	return err
}
