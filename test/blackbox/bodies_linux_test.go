package blackbox

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/retry"
	"github.com/belay/belay/test/rig/harness"
)

var floodAll = flag.Bool("flood-all", false, "run every flood, and send each body until it is taken; it stores a gigabyte")

const signedRoute = "[routes.hook]\nscheme = \"github\"\nsecret = \"s\"\nprompt = \"{text}\"\n"

func signature(body []byte) string {
	mac := hmac.New(sha256.New, []byte("s"))
	mac.Write(body)
	return "X-Hub-Signature-256: sha256=" + hex.EncodeToString(mac.Sum(nil))
}

// postWhole writes all of a request before it reads, as the simplest clients do.
func postWhole(base, path, header string, body []byte) (res *http.Response, text string, err error) {
	host := strings.TrimPrefix(base, "http://")
	c, err := net.Dial("tcp", host)
	if err != nil {
		return nil, "", err
	}
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(harness.Patience))
	fmt.Fprintf(c, "POST %s HTTP/1.1\r\nHost: %s\r\n%s\r\nContent-Length: %d\r\n\r\n", path, host, header, len(body))
	if _, err := c.Write(body); err != nil {
		return nil, "", err
	}
	if res, err = http.ReadResponse(bufio.NewReader(c), nil); err != nil {
		return nil, "", err
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	return res, string(answer), err
}

// The cap is on writable memory, and the Go runtime dies when it meets it.
func TestFortyLargeBodiesAtOnce(t *testing.T) {
	const size, gib = 25 << 20, 1 << 30
	padding := strings.Repeat("x", size-100)
	payload := []byte(`{"text":"hello","padding":"` + padding + `"}`)
	b := harness.Up(t, signedRoute)
	pid := b.Up.Cmd.Process.Pid
	if os.Getenv("BELAY_TEST_RACE") == "" {
		harness.Must(t, unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: gib, Max: gib}, nil))
	}
	info := b.Info()
	token := "Authorization: Bearer " + info.Token
	target := "/v1/sessions/" + b.Session("target").ID()
	other, err := client.Remote(harness.Context(t), info.URL, info.Token, client.Options{})
	harness.Must(t, err)
	defer other.Close()
	bystander, err := other.Open(harness.Context(t), events.Spec{Name: "bystander"})
	harness.Must(t, err)
	small := []byte(`{"text":"a real delivery"}`)

	floods := []struct {
		name, path, header string
		body               []byte
		status             int
	}{
		{"wrong signature", "/webhooks/hook", signature(nil), payload, http.StatusUnauthorized},
		{"signed", "/webhooks/hook", signature(payload), payload, http.StatusAccepted},
		{"upload", target + "/attachments", token, payload, http.StatusOK},
		{"prompt", target + "/prompts", token, []byte(`{"text":"` + padding + `"}`), http.StatusRequestEntityTooLarge},
		{"no token", target + "/attachments", "Authorization: Bearer wrong", payload, http.StatusUnauthorized},
	}
	if !*floodAll {
		floods = floods[:3]
	}
	for _, c := range floods {
		var flood sync.WaitGroup
		taken := make(chan struct{}, 40)
		for range cap(taken) {
			flood.Go(func() {
				for {
					res, text, err := postWhole(info.URL, c.path, c.header, c.body) //nolint:bodyclose // postWhole has
					switch {
					case err != nil:
						t.Errorf("%s: %v", c.name, err)
					case res.StatusCode == c.status:
						taken <- struct{}{}
					case res.StatusCode != http.StatusServiceUnavailable || res.Header.Get("Retry-After") == "":
						t.Errorf("%s: got %d %s", c.name, res.StatusCode, text)
					case *floodAll:
						<-time.After(retry.AtLeast(time.Second))
						continue
					}
					return
				}
			})
		}
		over := make(chan struct{})
		go func() {
			flood.Wait()
			close(over)
		}()
		turns := 0
		for flooding := true; flooding; turns++ {
			r, err := bystander.Run(harness.Context(t), client.Input{Text: "hello"})
			if err != nil || r.Outcome != events.Completed {
				t.Errorf("%s: the other session's turn gave %+v, %v", c.name, r, err)
			}
			select {
			case <-over:
				flooding = false
			default:
			}
			if turns == 0 {
				res, text, err := postWhole(info.URL, "/webhooks/hook", signature(small), small) //nolint:bodyclose // postWhole has
				if err != nil || res.StatusCode != http.StatusAccepted {
					t.Errorf("%s: a small signed delivery got %q, %v", c.name, text, err)
				}
			}
		}
		if b.Up.Exited() || len(taken) == 0 {
			t.Fatalf("%s: %d bodies had their answer, and Belay has exited: %v", c.name, len(taken), b.Up.Exited())
		}
		t.Logf("%s: %d answered in full, %d turns meanwhile; at most %.0f MB resident so far, %.0f MB mapped",
			c.name, len(taken), turns, harness.Memory(pid, "VmHWM"), harness.Memory(pid, "VmData"))
	}
}

func TestABodyFarPastItsLimitIsToldSo(t *testing.T) {
	t.Parallel()
	b := harness.Up(t, signedRoute)
	info := b.Info()
	token := "Authorization: Bearer " + info.Token
	session := "/v1/sessions/" + b.Session("s").ID()
	huge := bytes.Repeat([]byte("x"), 100<<20)
	for _, c := range [][3]string{
		{"/webhooks/hook", signature(nil), "max_body"},
		{session + "/attachments", token, "limits.attachment"},
		{session + "/prompts", token, "limits.prompt"},
		{"/v1/sign-in", "Accept: */*", "past its limit"},
	} {
		res, text, err := postWhole(info.URL, c[0], c[1], huge) //nolint:bodyclose // postWhole has
		if err != nil || res.StatusCode != http.StatusRequestEntityTooLarge || !strings.Contains(text, c[2]) {
			t.Errorf("%s: got %q, %v", c[0], text, err)
		}
	}
}
