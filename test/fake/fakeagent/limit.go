package fakeagent

import (
	"encoding/json"

	"github.com/belay/belay/internal/jsonrpc"
)

func (t *turn) limit() error {
	data, err := json.Marshal(map[string]string{"message": t.rest, "codexErrorInfo": "usageLimitExceeded"})
	if err != nil {
		return err
	}
	return &jsonrpc.Error{Code: -32603, Message: "Internal error", Data: data}
}
