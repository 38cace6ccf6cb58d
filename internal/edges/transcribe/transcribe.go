// Package transcribe turns voice notes into text, through a service that has OpenAI's API for it.
package transcribe

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/internal/edges/chatio"
	"github.com/belay/belay/internal/surface/describe"
)

// Service says whom to ask.
type Service struct {
	// BaseURL is the address before /audio/transcriptions. If it is empty, the service is OpenAI's own.
	BaseURL string
	// Key may be empty.
	Key   string
	Model string
}

// New returns a transcriber that tries once. Its errors are shown in the chat, so they hold no key and no address.
func New(s Service) chat.Transcriber {
	client := chatio.NewClient()
	client.Transport.(*http.Transport).ResponseHeaderTimeout = 0 // the answer begins only when all is heard
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	options := []option.RequestOption{
		option.WithEnvironmentProduction(),
		option.WithHTTPClient(client),
		option.WithMaxRetries(0),
		option.WithMiddleware(refusals),
	}
	if s.BaseURL != "" {
		options = append(options, option.WithBaseURL(s.BaseURL))
	}
	if s.Key != "" {
		options = append(options, option.WithAPIKey(s.Key))
	}
	// The SDK's client would read keys and addresses from the environment. The one service does not.
	api := openai.NewAudioTranscriptionService(options...)
	return func(ctx context.Context, recording chat.File) (string, error) {
		heard, err := api.New(ctx, openai.AudioTranscriptionNewParams{
			File:  openai.File(bytes.NewReader(recording.Data), fileName(recording), recording.MediaType),
			Model: s.Model,
		})
		if err != nil {
			return "", chatio.Redact(chatio.WithoutURL(err), s.Key)
		}
		return heard.Text, nil
	}
}

var extensions = map[string]string{
	"audio/ogg":   ".ogg",
	"audio/opus":  ".ogg",
	"audio/webm":  ".webm",
	"audio/mp4":   ".m4a",
	"audio/x-m4a": ".m4a",
	"audio/mpeg":  ".mp3",
	"audio/wav":   ".wav",
	"audio/flac":  ".flac",
}

// fileName has the extension by which services tell the format. Some clients send none.
func fileName(recording chat.File) string {
	mediaType, _, _ := mime.ParseMediaType(recording.MediaType)
	return "voice" + cmp.Or(extensions[mediaType], strings.ToLower(path.Ext(recording.Name)), ".ogg")
}

// refusals makes an error of any answer but 200, with the service's own words.
func refusals(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	answer, err := next(request)
	if err != nil || answer.StatusCode == http.StatusOK {
		return answer, err
	}
	defer answer.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(answer.Body, 64<<10))
	failure := refusal{status: answer.StatusCode}
	for _, field := range gjson.GetManyBytes(body, "error.message", "error", "detail", "message") {
		failure.words = cmp.Or(failure.words, field.Str)
	}
	return nil, failure
}

type refusal struct {
	status int
	words  string
}

func (r refusal) Error() string {
	text := fmt.Sprintf("the transcription service answered %d %s", r.status, http.StatusText(r.status))
	// What a service says of a wrong key often quotes a part of it.
	if r.words == "" || r.status == http.StatusUnauthorized {
		return text
	}
	return text + ": " + describe.Brief(r.words, 300)
}

// Is makes it a [chat.ErrRejected], unless trying again might help.
func (r refusal) Is(target error) bool {
	passing := r.status >= 500 || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
	return target == chat.ErrRejected && !passing
}
