package web

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/agents"
	"github.com/belay/belay/test/rig"
	"github.com/belay/belay/test/rig/harness"
)

func TestRejectedSignInsAreAuditedWithoutTheirSecrets(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.New(t))
	nobody := caller{t, s.edge.URL, http.Header{}}
	nobody.do("GET /v1/me", "").want(401) // it presents nothing
	nobody.with("Authorization", "Bearer belay_a_secret").do("GET /v1/me", "").want(401)
	nobody.do("POST /v1/sign-in", `{"token":"belay_a_secret"}`).want(401)
	nobody.do("GET /login?code=belay_a_secret", "").want(401)
	s.admin.do("GET /v1/me", "").want(200)
	s.admin.do("GET /v1/audit?user=web:stranger", "").want(200, "total", "3",
		"rows.0.detail", "sign_in.rejected 127.0.0.1 a token or cookie",
		"rows.1.detail", "sign_in.rejected 127.0.0.1 a sign-in link or token",
		"rows.2.detail", "sign_in.rejected 127.0.0.1 a sign-in link or token")
}

// runsEachLine has a finished call for each line of its prompt.
func runsEachLine(_ context.Context, host agents.Host, prompt string) error {
	for i, line := range strings.Split(prompt, "\n") {
		call := events.Tool{ID: fmt.Sprint(i), Name: "Bash", Command: line, Status: events.ToolCompleted}
		if err := host.Emit(events.ToolUpdated{Tool: call}); err != nil {
			return err
		}
	}
	return nil
}

func TestAuditFindsRows(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.New(t))
	s.Owner(actors.Config{DefaultAgent: "sh", Drivers: map[string]agents.Driver{"sh": rig.Script(runsEachLine)}})
	ops := s.User("ops", events.Driver)
	run := func(t *testing.T, title, prompt string) *client.Session {
		t.Helper()
		ctx := harness.Context(t)
		session, err := ops.Open(ctx, events.Spec{})
		harness.Must(t, err)
		_, err = session.Run(ctx, client.Input{Text: prompt})
		harness.Must(t, err)
		_, err = session.Configure(ctx, events.Change{Title: title})
		harness.Must(t, err)
		return session
	}
	get := func(t *testing.T, path string) answer {
		t.Helper()
		return caller{t, s.edge.URL, s.admin.header}.do("GET /v1/audit"+path, "")
	}

	t.Run("by user, in any case", func(t *testing.T) {
		id := run(t, "Who", "whoami").ID()
		for _, user := range []string{"ops", "Ops", "ops+", "+OPS"} {
			get(t, "?kind=Tool,&agent=SH+&in="+id+"&user="+user).want(200, "total", "1", "rows.0.user", "ops")
		}
		get(t, "?user=op").want(200, "total", "0")
	})

	t.Run("by title", func(t *testing.T) {
		first := run(t, "Mend the café", "one")
		run(t, "Mend the café", "two")
		run(t, "Mend the café sign", "three")
		for text, total := range map[string]string{"mend the CAFÉ ": "2", "the caf": "3", "café si…": "1"} {
			get(t, "?kind=tool&in="+url.QueryEscape(text)).want(200, "total", total)
		}
		// The first row is older than the title.
		get(t, "?in="+first.ID()).want(200, "rows.0.seq", "1", "rows.0.title", "Mend the café")
		get(t, "?in=nothing+like+it").want(404, "code", "not_found")
	})

	t.Run("by text, however far in", func(t *testing.T) {
		for _, size := range []int{3000, 2 * events.MaxInline} {
			ending := fmt.Sprint("; DropDB ", size, ".")
			command := "echo " + strings.Repeat("x", size) + ending
			run(t, "Long", command)
			page := get(t, "?search="+url.QueryEscape(strings.ToUpper(ending))).
				want(200, "total", "2", "rows.0.kind", "prompt", "rows.1.cut", "true")
			get(t, "/row?id="+page.Get("rows.0.id").String()).want(200, "detail", command)
			get(t, "/row?id="+page.Get("rows.1.id").String()).want(200, "detail", "completed: "+command)
		}
		get(t, "/row?id=first").want(400, "code", "invalid")
	})

	t.Run("page by page, while more arrive", func(t *testing.T) {
		var commands []string
		for i := range 230 {
			commands = append(commands, fmt.Sprint("step ", i))
		}
		run(t, "Steps", strings.Join(commands, "\n"))
		get(t, "?kind=tool&search=step").want(200, "total", "230", "rows.#", "200")
		var paged []string
		cursor := ""
		for more := true; more; more = cursor != "" {
			page := get(t, "?kind=tool&search=step&limit=100&cursor="+cursor).want(200)
			for _, detail := range slices.Backward(page.Get("rows.#.detail").Array()) {
				paged = append(paged, strings.TrimPrefix(detail.String(), "completed: "))
			}
			cursor = page.Get("older").String()
			run(t, "Later", "step later")
		}
		slices.Reverse(paged)
		if !slices.Equal(paged, commands) {
			t.Errorf("the pages have %q", paged)
		}
		get(t, "?cursor=12").want(400, "code", "invalid")
	})

	t.Run("all at once, for a spreadsheet", func(t *testing.T) {
		id := run(t, "=1+1", "@SUM(A1)"+strings.Repeat("\n"+strings.Repeat("y", 100), 600)).ID()
		file := get(t, ".csv?kind=prompt,tool&tz=Asia/Kolkata&in="+id).want(200)
		cells, err := csv.NewReader(strings.NewReader(file.Raw)).ReadAll()
		harness.Must(t, err)
		if len(cells) != 1+602 || !strings.HasPrefix(file.Header.Get("Content-Disposition"), "attachment") {
			t.Fatalf("there are %d lines, with the headers %v", len(cells), file.Header)
		}
		prompt := cells[1]
		if !strings.HasSuffix(prompt[0], "+05:30") || prompt[6] != "'=1+1" || !strings.HasPrefix(prompt[12], "'@SUM") {
			t.Errorf("the prompt's cells are %.40q", prompt)
		}
		get(t, ".csv?tz=Mars").want(400, "code", "invalid")
	})

	t.Run("and a download that is cut short fails", func(t *testing.T) {
		id := run(t, "Large", strings.Repeat(strings.Repeat("z", 1000)+"\n", 300)).ID()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, s.edge.URL+"/v1/audit.csv?in="+id, nil)
		request.Header = s.admin.header
		defer func() {
			if ending, _ := recover().(error); !errors.Is(ending, http.ErrAbortHandler) {
				t.Errorf("the response ended with %v", ending)
			}
		}()
		s.edge.Mux.ServeHTTP(&takesOneWrite{ResponseWriter: httptest.NewRecorder()}, request)
	})
}

type takesOneWrite struct {
	http.ResponseWriter
	written bool
}

func (w *takesOneWrite) Write(data []byte) (int, error) {
	if w.written {
		return 0, io.ErrClosedPipe
	}
	w.written = true
	return len(data), nil
}
