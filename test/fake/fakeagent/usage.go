package fakeagent

import "fmt"

func (t *turn) usage() error {
	t.consume(t.number(0))
	return t.say(fmt.Sprint("used ", t.number(0)))
}

func (t *turn) spend() error {
	t.consume(t.number(0))
	text := t.text
	t.text = t.rest
	next := t.script()
	t.text = text
	return next(t)
}

func (t *turn) steps() error {
	for range t.number(0) {
		if outcome := t.use(t.shellCall("step"), nil); outcome != "allowed" {
			return t.say(outcome)
		}
		t.consume(t.number(1))
	}
	return t.say("done")
}

// consume reports the session's cost at once, and its tokens with the response.
func (t *turn) consume(tokens int) {
	t.keep(record{Tokens: tokens})
	t.used += tokens
	update := object{"used": tokens, "size": 200_000}
	if !t.has("no-cost") {
		update["cost"] = object{"amount": float64(t.tokens) / 1000, "currency": "USD"}
	}
	t.update("usage_update", update)
	count := t.tokens
	if t.has("turn-usage") {
		count = t.used
	}
	t.result["usage"] = object{"totalTokens": count, "inputTokens": count - count/10, "outputTokens": count / 10}
}
