package chats

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/test/fake/fakechat"
	"github.com/belay/belay/test/fake/fakediscord"
	"github.com/belay/belay/test/fake/fakeslack"
	"github.com/belay/belay/test/fake/faketelegram"
	"github.com/belay/belay/test/rig/harness"
)

// These tests run the real program, from its configuration.

func driver(p person) string {
	return fmt.Sprintf("\n[users.kim]\nrole = 'driver'\naccounts = { %s = %q }\n", p.platform(), p.account)
}

// transcriptionService is as strict as OpenAI's. A recording is "OggS " and its words, and the first call fails.
func transcriptionService(t *testing.T) string {
	var calls atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/audio/transcriptions", func(w http.ResponseWriter, r *http.Request) {
		answer := func(status int, body object) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = w.Write(fakechat.JSON(body))
		}
		refuse := func(status int, why string) { answer(status, object{"error": object{"message": why}}) }
		file, header, err := r.FormFile("file")
		if err != nil {
			refuse(http.StatusBadRequest, err.Error())
			return
		}
		recording, _ := io.ReadAll(file)
		words, isOgg := strings.CutPrefix(string(recording), "OggS ")
		switch {
		case calls.Add(1) == 1:
			refuse(http.StatusServiceUnavailable, "Overloaded.")
		case r.Header.Get("Authorization") != "Bearer sk-voice" || r.FormValue("model") != "whisper-1":
			refuse(http.StatusUnauthorized, "Incorrect API key or model.")
		case !isOgg || !strings.HasSuffix(header.Filename, ".ogg"):
			refuse(http.StatusBadRequest, "Invalid file format for sk-voice.")
		default:
			answer(http.StatusOK, object{"text": words})
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func TestVoiceNoteGoesThroughTheConfiguredService(t *testing.T) {
	t.Parallel()
	telegram := faketelegram.Start(t)
	kim := newPerson(t, telegram, "kim")
	section := fmt.Sprintf("[transcribe]\nbase_url = %q\napi_key = 'env:VOICE_KEY'\nmodel = 'whisper-1'\n", transcriptionService(t))
	b := harness.New(t, telegram.Config()+driver(kim)+section)
	b.Run("doctor", "--config", b.Config).Want(1, "transcribe.api_key", "VOICE_KEY")
	b.Env = append(b.Env, "VOICE_KEY=sk-voice")
	b.Start()

	telegram.Speak(kim.account, kim.place, []byte("OggS run the tests"))
	kim.see("🎙️ run the tests")
	kim.see("echo: run the tests")
	telegram.Speak(kim.account, kim.place, []byte("noise"))
	kim.see("could not be turned into text", "400", "Invalid file format")
	kim.want(0, "sk-voice")
}

func TestEdgeServesItsMetrics(t *testing.T) {
	t.Parallel()
	slack := fakeslack.Start(t)
	kim := newPerson(t, slack, "kim")
	b := harness.Up(t, slack.Config()+driver(kim)+faketelegram.Start(t).Config())
	connected(t, slack)
	slack.Limit(kim.place.Chat, time.Second)
	kim.say("[hang]")
	kim.see("hanging")
	for _, name := range []string{"messages_total", "posts_total", "lag_seconds_count", "rate_limits_total", "bindings_held"} {
		aboveZero := regexp.MustCompile(`(?m)^belay_chat_` + name + `\{.*platform="slack".*\} [1-9]`)
		harness.Eventually(t, "the metric "+name, func() bool { return aboveZero.Match(metrics(t, b)) })
	}
}

func metrics(t *testing.T, b *harness.Belay) []byte {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, b.Info().URL+"/metrics", nil)
	harness.Must(t, err)
	request.Header.Set("Authorization", "Bearer "+b.Info().Token)
	answer, err := http.DefaultClient.Do(request)
	harness.Must(t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	harness.Must(t, err)
	return text
}

func TestDoctorAndTheEdgeNameTheRightsThatAreMissing(t *testing.T) {
	t.Parallel()
	slack, telegram, discord := fakeslack.Start(t), faketelegram.Start(t), fakediscord.Start(t)
	alerts, group := slack.NewChannel(), telegram.NewGroup()
	b := harness.New(t, strings.Join([]string{
		slack.Config(),
		discord.Config(),
		telegram.Config(),
		fmt.Sprintf("[telegram.channels.%s]\ntools = 'quiet'", group),
		fmt.Sprintf("[routes.alerts]\nscheme = 'bearer'\nsecret = 's'\nchat = { platform = 'slack', chat = %q }", alerts),
	}, "\n"))
	missing := []string{"files:write", "not in the channel " + alerts, "Send Messages in Threads", "privacy mode"}
	before := b.Run("doctor", "--config", b.Config)
	for _, problem := range missing {
		if strings.Contains(before.Stdout, problem) {
			t.Errorf("a sound set-up is said to have a problem with %s:\n%s", problem, before.Stdout)
		}
	}

	slack.DropScope("files:write")
	slack.SetMember(alerts, false)
	discord.DropPermission(1 << 38)
	telegram.Configure(false, true)
	b.Run("doctor", "--config", b.Config).Want(1, missing...)
	b.Start()
	for _, problem := range missing {
		b.Up.WaitFor(problem)
	}
}
