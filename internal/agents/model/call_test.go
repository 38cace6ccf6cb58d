package model

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/test/fake/mockmodel"
)

func refusal(status int, retryAfter string) reply {
	return reply{Status: status, Text: []string{"not now"}, Header: http.Header{"Retry-After": {retryAfter}}}
}

func TestRetries(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.script(refusal(429, "40"), refusal(500, "soon"), reply{Think: []string{"Hm"}, Cut: true}, reply{Abrupt: true})
		r.want("reply", r.prompt("hi").Complete().Reply(), "Done.")
		r.want("notices", r.notices(), slices.Repeat([]string{"model_retry"}, 4))
		for i, seconds := range [][2]float64{{40, 50}, {1.5, 2}, {3, 4}, {6, 8}} {
			if wait := r.waits[i].Seconds(); wait < seconds[0] || wait > seconds[1] {
				r.Errorf("wait %d is %s, want seconds in %v", i, r.waits[i], seconds)
			}
		}
		requests := r.server.Requests()
		r.want("the last try", string(requests[4].Body), string(requests[0].Body))
	})
}

func TestFailuresAreClearAndLeaveAValidHistory(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		for _, c := range []struct {
			reply    reply
			requests int
			want     string
		}{
			{refusal(500, ""), maxAttempts, "failed 5 times: 500 Internal Server Error: not now"},
			{refusal(503, "3600"), 1, "takes no request for 1h0m0s"},
			{refusal(503, time.Now().Add(48*time.Hour).UTC().Format(http.TimeFormat)), 1, "takes no request for 4"},
			{reply{Text: []string{"Half"}, Cut: true}, 1, "its reply broke off"},
			{reply{Text: []string{"Half"}, Abrupt: true}, 1, "the stream ended before the reply did"},
			{reply{Status: 401, Text: []string{"bad key " + key}}, 1, "refused the agent's api_key: 401 Unauthorized: bad key [key]"},
			{reply{Status: 307, Header: http.Header{"Location": {r.url + "/elsewhere"}}}, 1, "307"},
		} {
			before := len(r.server.Requests())
			r.script(slices.Repeat([]reply{c.reply}, 100)...)
			turn, err := r.prompt("hi").Wait()
			r.has(err, c.want)
			r.want("outcome, requests, login", []any{turn.Outcome, len(r.server.Requests()) - before, errors.Is(err, events.ErrAgentLogin)},
				[]any{events.Failed, c.requests, c.reply.Status == http.StatusUnauthorized})
		}
		r.script()
		r.prompt("hi").Complete()
	})
}

func TestASpentAllowanceIsAUsageLimit(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.prompt("earlier").Complete()
		for _, c := range []struct {
			reply    reply
			requests int
			reset    time.Duration
		}{
			{refusal(429, ""), maxAttempts, 0},
			{refusal(429, "3600"), 1, time.Hour},
			{refusal(402, ""), 1, 0},
			{reply{Fail: "insufficient_quota"}, 1, 0},
			{reply{Status: 400, Text: []string{"Your credit balance is too low to access the Anthropic API."}}, 1, 0},
		} {
			if c.reply.Fail != "" && r.api == mockmodel.Anthropic {
				c.reply.Fail = "billing_error"
			}
			before := len(r.server.Requests())
			r.script(slices.Repeat([]reply{c.reply}, 100)...)
			began := time.Now()
			_, err := r.prompt("kept").Wait()
			limit, ok := errors.AsType[*events.Error](err)
			if !ok || !errors.Is(limit, events.ErrUsageLimit) {
				r.Fatalf("%v: got %v", c.reply, err)
			}
			r.want("requests", len(r.server.Requests())-before, c.requests)
			r.want("a time for the reset", limit.RetryAt.After(began.Add(c.reset)), c.reset > 0)
		}
		r.script()
		r.prompt("go on").Complete()
		r.want("the prompts in the context", strings.Count(r.last().Text(), "kept"), 5)
	})
}

func TestARequestOverAMinutesAllowanceIsShortened(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.prompt("earlier").Complete()
		r.script(reply{Status: 429, Text: []string{"Request too large for small on tokens per min (TPM): Limit 30000"}})
		r.want("summary, waits", []any{r.prompt("go on").Complete().Summary, r.waits}, "[Done. []]")
	})
}

func TestStopEndsTheWaitForARetry(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.sleep = retry.Sleep
		r.script(refusal(429, "110"))
		running := r.prompt("hi")
		running.Await("the notice", func(turn events.Turn) bool { return len(turn.Parts) > 0 })
		running.Stop()
		turn, _ := running.Wait()
		r.want("outcome", turn.Outcome, events.Cancelled)
	})
}

func TestNothingComesFromTheEnvironment(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		for _, name := range []string{"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"} {
			r.Setenv(name, "ambient")
		}
		for _, vendor := range []string{"OPENAI", "ANTHROPIC"} {
			r.Setenv(vendor+"_BASE_URL", r.url+"/ambient")
			r.Setenv(vendor+"_CUSTOM_HEADERS", "X-Extra: ambient")
		}
		for key, want := range map[string]string{key: key, "": "!Authorization"} {
			r.Client = r.client(key)
			r.prompt("hi").Complete()
			r.has([]any{r.last().Header, r.last().Path}, want, "!ambient")
		}
	})
}

func TestAnErrorInsideAStreamFailsTheTurn(t *testing.T) {
	inEveryFormat(t, func(r *rig) {
		r.prompt("hi").Complete()
		replies := []reply{{Text: []string{"Half"}, Fail: "overloaded_error"}}
		if r.last().API == mockmodel.Chat {
			replies = append(replies, reply{Text: []string{"Half"}, Finish: "error"})
		}
		for _, broken := range replies {
			r.script(broken)
			turn, err := r.prompt("hi").Wait()
			r.has(err, "its reply broke off")
			r.want("outcome", turn.Outcome, events.Failed)
		}
	})
}
