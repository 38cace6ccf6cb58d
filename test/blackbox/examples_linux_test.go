//go:build interop

package blackbox

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/belay/belay/internal/edges/webhook/webhooktest"
	"github.com/belay/belay/test/rig/harness"
)

func TestTheExamplesForBackEnds(t *testing.T) {
	t.Parallel()
	for program, files := range map[string]string{"python3": "python/%s.py", "node": "javascript/%s.mjs"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(program); err != nil {
				t.Skip(program + " is not installed")
			}
			env := []string{"CALLBACK_SECRET=" + webhooktest.Secret}
			start := func(name string, args ...string) *harness.Process {
				file := filepath.Join(harness.Root(), "examples", fmt.Sprintf(files, name))
				cmd := exec.Command(program, append([]string{file}, args...)...)
				cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
				return harness.Start(t, cmd)
			}
			receiver := start("callback", "0")
			receiver.WaitFor(" for replies.")
			address := regexp.MustCompile(`http://\S+`).FindString(receiver.Stderr.String())
			b := harness.Up(t, neverDue("daily", "naïve")+
				fmt.Sprintf("callback = { url = %q, secret = %q }\n", address, webhooktest.Secret))

			link := newBadLink(t, b.Info().URL)
			token := strings.TrimSpace(b.Run("token", "create").Want(0).Stdout)
			env = []string{"BELAY_URL=" + link.url, "BELAY_TOKEN=" + token}
			for range 2 {
				wantStdout(t, start("turn", "s", "order-1", "[ask] echo hello").Result(), "allowed")
			}
			wantStdout(t, start("turn", "s", "order-2", "[ask] rm x").Result(), "denied")
			wantStdout(t, start("turn", "s", "order-3", "[slow 4 100]").Result(), "1 2 3 4 ")
			start("turn", "s", "order-1", "other words").Result().Want(1, "admission_conflict")
			if got := b.Prompts(); !slices.Equal(got, []string{"[ask] echo hello", "[ask] rm x", "[slow 4 100]"}) {
				t.Errorf("the agent got %q", got)
			}
			if link.cuts.Load() < 4 {
				t.Errorf("only %d streams were cut", link.cuts.Load())
			}

			b.Run("routes", "fire", "daily").Want(0)
			receiver.WaitFor(`completed "echo: na`)
			checkReceiver(t, receiver, address)
		})
	}
}

func checkReceiver(t *testing.T, receiver *harness.Process, address string) {
	signer, err := standardwebhooks.NewWebhook(webhooktest.Secret)
	harness.Must(t, err)
	post := func(signed, sent string, at time.Time, want int) {
		body := func(text string) string {
			return fmt.Sprintf(`{"delivery_id":%q,"outcome":"completed","text":%[1]q}`, text)
		}
		signature, err := signer.Sign(signed, at, []byte(body(signed)))
		harness.Must(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader(body(sent)))
		harness.Must(t, err)
		request.Header.Set("webhook-id", signed)
		request.Header.Set("webhook-timestamp", strconv.FormatInt(at.Unix(), 10))
		request.Header.Set("webhook-signature", "v1,old "+signature)
		response, err := http.DefaultClient.Do(request)
		harness.Must(t, err)
		defer response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s got %d", sent, response.StatusCode)
		}
	}
	post("meant", "altered", time.Now(), http.StatusUnauthorized)
	post("stale", "stale", time.Now().Add(-time.Hour), http.StatusUnauthorized)
	post("twice", "twice", time.Now(), http.StatusNoContent)
	post("twice", "twice", time.Now(), http.StatusNoContent)
	post("last", "last", time.Now(), http.StatusNoContent)
	receiver.WaitFor(`"last"`)
	if out := receiver.Stdout.String(); strings.Count(out, "completed") != 3 {
		t.Errorf("the receiver took:\n%s", out)
	}
}

// badLink passes requests on to Belay. It loses the answer to the first prompt, and
// breaks each stream in the middle of its sixth event.
type badLink struct {
	url  string
	cuts atomic.Int32
}

func newBadLink(t *testing.T, belay string) *badLink {
	target, err := url.Parse(belay)
	harness.Must(t, err)
	link := &badLink{}
	var lost atomic.Bool
	proxy := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ModifyResponse: func(r *http.Response) error {
			if strings.HasSuffix(r.Request.URL.Path, "/prompts") && !lost.Swap(true) {
				return io.ErrUnexpectedEOF
			}
			if strings.HasSuffix(r.Request.URL.Path, "/events") {
				r.Body = link.cutShort(r.Body)
			}
			return nil
		},
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	link.url = server.URL
	return link
}

func (l *badLink) cutShort(stream io.ReadCloser) io.ReadCloser {
	short, w := io.Pipe()
	go func() {
		defer stream.Close()
		defer w.Close()
		lines := bufio.NewReader(stream)
		for count := 0; ; {
			line, err := lines.ReadString('\n')
			if strings.HasPrefix(line, "data: ") {
				count++
			}
			if count == 6 {
				l.cuts.Add(1)
				line = line[:len(line)/2]
			}
			if _, failed := io.WriteString(w, line); failed != nil || err != nil || count == 6 {
				return
			}
		}
	}()
	return short
}
