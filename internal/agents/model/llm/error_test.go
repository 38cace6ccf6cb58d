package llm

import "testing"

func TestParseError(t *testing.T) {
	for body, want := range map[string]Error{
		`<html>Bad gateway</html>`:                                                   {Status: 500, Message: "<html>Bad gateway</html>"},
		`{"error":"plain"}`:                                                          {Status: 500, Message: "plain"},
		`[{"error":{"code":400,"message":"in a list"}}]`:                             {Status: 400, Message: "in a list"},
		`{"message":{"detail":["a field"]},"code":null}`:                             {Status: 500, Message: `{"detail":["a field"]}`},
		`{"type":"error","error":{"type":"rate_limit_error","message":"slow down"}}`: {Status: 429, Message: "slow down"},
		`{"error":{"code":"422","message":"proxy","metadata":{"raw":"upstream"}}}`: {
			Status: 422, Message: "proxy: upstream", Code: "422",
		},
		`{"type":"error","code":"context_length_exceeded","message":"flat","param":"input"}`: {
			Status: 400, Message: "flat", Code: "context_length_exceeded", Param: "input",
		},
	} {
		if got := *ParseError(body); got != want {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
}
