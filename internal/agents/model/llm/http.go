package llm

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"
)

// HTTP is shared by every agent. It follows no redirect, which could carry a
// key to another host.
var HTTP = func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 64
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, CheckRedirect: stay}
}()

// ReadEvents gives handle each server-sent event of a response, and closes it.
// The SDKs' own loops keep only the text of an error that comes as an event,
// and one of them fails on the comments that keep a stream alive.
func ReadEvents[T any](response *http.Response, handle func(T) error) error {
	decoder := ssestream.NewDecoder(response)
	defer decoder.Close()
	for decoder.Next() {
		data := bytes.TrimSpace(decoder.Event().Data)
		if len(data) == 0 || string(data) == "[DONE]" {
			continue
		}
		if gjson.GetBytes(data, "error").String() != "" || gjson.GetBytes(data, "type").Str == "error" {
			return ParseError(string(data))
		}
		var event T
		if err := json.Unmarshal(data, &event); err != nil {
			return err
		}
		if err := handle(event); err != nil {
			return err
		}
	}
	return decoder.Err()
}
