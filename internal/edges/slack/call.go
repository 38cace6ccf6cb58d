package slack

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/slack-go/slack"
)

const maxResponseBytes = 32 << 20

// call is for the methods whose answers the library will not do for: it fails a
// whole page of history for one unknown element, and hides headers. Its errors are the library's.
func (p *Platform) call(ctx context.Context, method string, form url.Values, out any) (http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.base+"/"+method, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+p.opts.BotToken)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := p.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusTooManyRequests {
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		return nil, &slack.RateLimitedError{RetryAfter: time.Duration(seconds) * time.Second}
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes))
	if err != nil {
		return nil, err
	}
	var status struct {
		OK            bool
		Error, Needed string
	}
	if err := json.Unmarshal(data, &status); err != nil {
		return nil, fmt.Errorf("%s: Slack answered %s", method, resp.Status)
	}
	if !status.OK {
		return nil, slack.SlackErrorResponse{Err: status.Error, Needed: status.Needed}
	}
	return resp.Header, json.Unmarshal(data, out)
}
