package slack

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slack-go/slack"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
)

// Slack's error codes, by what they mean to the engine. Any other is a refusal of that one call.
var (
	// passingCodes leave a call in doubt: fatal_error, for one, may have succeeded.
	passingCodes = strings.Fields(`internal_error fatal_error service_unavailable request_timeout update_failed
		migration_in_progress team_added_to_org org_login_required external_channel_migrating enterprise_is_restricted`)
	// tokenCodes do too, so that replies wait until the token is mended.
	tokenCodes = strings.Fields(`not_authed invalid_auth token_revoked token_expired account_inactive
		not_allowed_token_type missing_scope`)
	goneCodes = strings.Fields(
		`channel_not_found thread_not_found cannot_reply_to_message user_not_found user_disabled cannot_dm_bot`)
	closedCodes = strings.Fields(`not_in_channel is_archived is_inactive restricted_action restricted_action_read_only_channel
		restricted_action_thread_locked restricted_action_non_threadable_channel restricted_action_thread_only_channel
		messages_tab_disabled ekm_access_denied no_permission`)
	noMessageCodes = strings.Fields(`message_not_found cant_update_message edit_window_closed block_mismatch`)
)

// is reports whether Slack answered with one of the error codes.
func is(err error, codes ...string) bool {
	answer, ok := errors.AsType[slack.SlackErrorResponse](err)
	return ok && slices.Contains(codes, answer.Err)
}

// failure puts an error from the API in the engine's terms, and takes the tokens out of it.
func (p *Platform) failure(err error) error {
	_, answered := errors.AsType[slack.SlackErrorResponse](err)
	err = p.inDoubt(err)
	_, limited := errors.AsType[*chat.RateLimitError](err)
	switch {
	case !answered || limited || is(err, passingCodes...) || is(err, tokenCodes...):
		return err
	case is(err, goneCodes...):
		return fmt.Errorf("%w: %w", chat.ErrGone, err)
	case is(err, closedCodes...):
		return fmt.Errorf("%w: %w", chat.ErrClosed, err)
	case is(err, noMessageCodes...):
		return fmt.Errorf("%w: %w", chat.ErrNoMessage, err)
	}
	return fmt.Errorf("%w: %w", chat.ErrRejected, err)
}

// inDoubt is failure for a call without which the edge cannot listen, so that no refusal is taken as final.
func (p *Platform) inDoubt(err error) error {
	if limit, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return &chat.RateLimitError{RetryAfter: max(limit.RetryAfter, time.Second)}
	}
	if is(err, "ratelimited", "rate_limited") {
		return &chat.RateLimitError{RetryAfter: 5 * time.Second}
	}
	if answer, _ := errors.AsType[slack.SlackErrorResponse](err); answer.Err == "missing_scope" {
		err = fmt.Errorf("%w: add the scope %s to the Slack app, and install it again", err, answer.Needed)
	}
	return chatio.Redact(err, p.opts.BotToken, p.opts.AppToken)
}

// methodFailure is failure for any call but a post. Slack limits each of those across the workspace.
func (p *Platform) methodFailure(err error) error {
	err = p.failure(err)
	if limit, ok := errors.AsType[*chat.RateLimitError](err); ok {
		limit.Method = true
	}
	return err
}

// refusedToken marks the errors after which listening again cannot help.
func refusedToken(err error, key string) error {
	if is(err, tokenCodes...) {
		return fmt.Errorf("%w: Slack does not accept %s: %w", chat.ErrRejected, key, err)
	}
	return err
}
