package access

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/chat"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/plain"
	"github.com/belay/belay/test/rig/harness"
)

const (
	// refused stands for an error that says the right is gone.
	refused = "REFUSED"
	// gated is the prompt of the turn that waits at a gate.
	gated = "[run] cat file"
	// sinkKind is that of an edge which writes down all that it is given.
	sinkKind = "sink"
)

func show(value any, err error) string {
	switch {
	case errors.Is(err, events.ErrForbidden), errors.Is(err, events.ErrUnauthenticated):
		return string(plain.JSON(value)) + refused
	case err != nil:
		return err.Error()
	}
	return string(plain.JSON(value))
}

// readings starts the gated turn, and every way of reading it.
func (s *scene) readings() []reading {
	all := s.deliveries()
	remote, err := client.Remote(s.ctx, s.web.URL, s.bearer, client.Options{Patience: harness.Patience})
	s.must(err)
	s.t.Cleanup(remote.Close)
	all = slices.Concat(all, s.calls("NATS", viaNATS, s.kim), s.calls("HTTP", viaToken, remote), s.pages(), s.programs())
	if s.standing == admin {
		all = append(all, s.adminReadings()...)
	}
	return all
}

// long runs something that goes on reading, and returns what it has written so far.
func (s *scene) long(run func(ctx context.Context, out io.Writer)) func() string {
	out := new(harness.Buffer)
	s.background(func(ctx context.Context) error {
		run(ctx, out)
		return nil
	})
	return out.String
}

func collect[T any](out io.Writer, values iter.Seq2[T, error]) {
	for v, err := range values {
		if err != nil {
			fmt.Fprint(out, show(nil, err))
		} else {
			fmt.Fprint(out, show(v, nil))
		}
	}
}

// calls are those of the Go API, on a handle from before the loss.
func (s *scene) calls(transport string, via reach, c *client.Client) []reading {
	session := s.open(c, "work")
	follower, err := session.Follow(s.ctx)
	s.must(err)
	s.t.Cleanup(follower.Close)
	all := []reading{
		{name: "State", works: "cat file", read: func() string { return show(session.State(s.ctx)) }},
		{name: "History", works: before, read: func() string { return show(session.History(s.ctx, "", 10)) }},
		{name: "Receipt", works: "started", read: func() string { return show(session.Receipt(s.ctx, "gated")) }},
		{name: "Blob", works: before, next: before, read: func() string {
			data, err := session.Blob(s.ctx, s.file.Blob)
			return show(string(data), err)
		}},
		{name: "Upload", works: "sha256", next: "sha256", read: func() string {
			return show(session.Upload(s.ctx, client.File{Data: []byte("a")}))
		}},
		{name: "Session", works: "work", read: func() string {
			found, err := c.Session(s.ctx, session.ID())
			if err != nil {
				return show(nil, err)
			}
			return show(found.Summary(), nil)
		}},
		{name: "List", works: "work", read: func() string {
			page, err := c.List(s.ctx, client.Query{})
			if err == nil && len(page.Sessions) == 0 {
				return refused
			}
			return show(page, err)
		}},
		{name: "Events", works: before, read: func() string {
			var out strings.Builder
			collect(&out, session.Events(s.ctx, 0))
			return out.String()
		}},
		{name: "Stream", works: "gate.opened", read: s.long(func(ctx context.Context, out io.Writer) {
			collect(out, session.Stream(ctx, 0))
		})},
		{name: "Follow", read: s.long(func(ctx context.Context, out io.Writer) {
			for {
				_, err := follower.Next(ctx)
				fmt.Fprint(out, show(follower.State(), err))
				if err != nil {
					return
				}
			}
		})},
		{name: "Wait", read: s.long(func(ctx context.Context, out io.Writer) { fmt.Fprint(out, show(session.Wait(ctx, "gated"))) })},
		{name: "Run", read: s.long(func(ctx context.Context, out io.Writer) {
			fmt.Fprint(out, show(session.Run(ctx, client.Input{ID: "gated", Text: gated})))
		})},
	}
	for i := range all {
		all[i].name += " over " + transport
		all[i].via = via
		all[i].told = refused
	}
	return all
}

// browse makes a request with kim's cookie, and copies the answer as it comes.
func (s *scene) browse(method, path string, out io.Writer) (status int, _ error) {
	// A session that kim has lost is refused by its id. By its name, it is not found.
	path = strings.Replace(path, "/sessions/work", "/sessions/"+s.session.ID(), 1)
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.web.URL+path, nil)
	if err != nil {
		return 0, err
	}
	req.Header.Set("Origin", s.web.URL)
	req.AddCookie(&http.Cookie{Name: "belay_" + (&url.URL{Host: req.Host}).Port(), Value: s.cookie})
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	_, err = io.Copy(out, res.Body)
	return res.StatusCode, err
}

// page is a request that is made afresh for each read.
func (s *scene) page(path, works string) reading {
	return reading{name: "GET " + strings.ReplaceAll(path, "/", " "), via: viaCookie, works: works, told: refused, read: func() string {
		var out strings.Builder
		status, err := s.browse("GET", path, &out)
		s.must(err)
		if status == http.StatusUnauthorized || status == http.StatusForbidden {
			out.WriteString(refused)
		}
		return out.String()
	}}
}

// pages are what the web app reads.
func (s *scene) pages() []reading {
	all := []reading{s.page("/v1/sessions/work/turns", before), s.page("/v1/sessions/work/past", "cat file")}
	for _, stream := range []string{"view", "events"} {
		all = append(all, reading{
			name: "the browser's " + stream, via: viaCookie, works: "cat file", told: "event: problem",
			read: s.long(func(_ context.Context, out io.Writer) { _, _ = s.browse("GET", "/v1/sessions/work/"+stream, out) }),
		})
	}
	return all
}

// programs are the command line, and an editor on `belay acp`.
func (s *scene) programs() []reading {
	watch := harness.Start(s.t, s.belay("watch", "work", "--as", "kim"))

	cmd := s.belay("acp", "--as", "kim")
	stdin, err := cmd.StdinPipe()
	s.must(err)
	editor := harness.Start(s.t, cmd)
	fmt.Fprintln(stdin, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1}}`)
	editor.WaitFor("protocolVersion")
	fmt.Fprintf(stdin, `{"jsonrpc":"2.0","id":2,"method":"session/load","params":{"sessionId":%q,"cwd":%q,"mcpServers":[]}}`+"\n",
		s.session.ID(), s.Workspace)

	return []reading{
		{name: "belay watch", via: viaNATS, works: "cat file", told: "belay: ", read: func() string {
			return watch.Stdout.String() + watch.Stderr.String()
		}},
		{name: "an editor", via: viaNATS, works: "cat file", told: "can no longer be shown", read: editor.Stdout.String},
	}
}

func (s *scene) adminReadings() []reading {
	command := func(works string, args ...string) reading {
		return reading{name: "belay " + args[0], via: viaNATS, works: works, told: "belay: ", read: func() string {
			result := harness.Start(s.t, s.belay(append(args, "--as", "kim")...)).Result()
			return result.Stdout + result.Stderr
		}}
	}
	// An export that is under way, to a reader who is slow.
	next, stop := iter.Pull2(s.kim.Commits(s.ctx, "", nil))
	s.t.Cleanup(stop)
	return []reading{
		command("cat file", "audit"),
		command(before, "export", "work"),
		s.page("/v1/audit", "cat file"),
		{name: "Commits", via: viaNATS, works: "events", told: refused, read: func() string {
			data, err, more := next()
			if !more {
				return "the end"
			}
			return show(string(data), err)
		}},
	}
}

// deliveries attaches kim's places, and then has kim send the gated prompt.
func (s *scene) deliveries() []reading {
	phone := s.slack(chat.Options{})
	s.must(s.Client.SetAccount(s.ctx, "kim", "slack", phone.account))
	s.must(s.Client.SetAccount(s.ctx, "kim", sinkKind, "K1"))
	phone.say("!attach work")
	harness.Until(s.t, s.session, "the chat to attach", func(state *events.State) bool { return len(state.Bindings) == 1 })

	var thread, target, personal harness.Buffer
	s.background(func(ctx context.Context) error {
		return s.Client.Deliver(ctx, sinkKind, func(ctx context.Context, d *client.Delivery) error {
			switch {
			case d.Binding.Personal:
				return drain(ctx, d, &personal)
			case d.Binding.Address == "":
				return drain(ctx, d, endings{&target})
			}
			return drain(ctx, d, &thread)
		})
	})
	session := s.open(s.kim, "work")
	s.control(session, events.Command{Kind: events.KindBind, Binding: &events.Binding{Kind: sinkKind, Address: "thread"}})
	_, err := session.Submit(s.ctx, client.Input{ID: "gated", Text: gated, ReplyTo: &events.ReplyTo{Kind: sinkKind, Target: "callback"}})
	s.must(err)

	all := []reading{
		{name: "direct messages", via: viaAccount, works: "cat file", told: "Detached", read: func() string { return show(phone.Shown(phone.place), nil) }},
		{name: "a binding", via: viaNATS, works: "gate.opened", told: `"binding.removed","data":{"binding":"` + s.bindingID(sinkKind), read: thread.String},
		{name: "a reply target", via: viaNATS, told: "withheld", read: target.String},
	}
	if s.standing == creator {
		all = append(all, reading{name: "a personal binding", via: viaAccount, works: "gate.opened", told: `"binding":"personal"`, read: personal.String})
	}
	return all
}

func (s *scene) bindingID(kind string) string {
	state, err := s.session.State(s.ctx)
	s.must(err)
	i := slices.IndexFunc(state.Bindings, func(b events.Binding) bool { return b.Kind == kind && b.Address != "" })
	return state.Bindings[i].ID + `"`
}

// drain writes out a delivery, and keeps the last event in its memo.
func drain(ctx context.Context, d *client.Delivery, out io.Writer) error {
	for {
		e, err := d.Next(ctx)
		if errors.Is(err, client.ErrCaughtUp) {
			return nil
		}
		if err != nil {
			return err
		}
		fmt.Fprint(out, show(e, nil))
		if err := d.Save(ctx, e.Seq, plain.JSON(e)); err != nil {
			return err
		}
	}
}

// endings passes on only the events that are for a reply target, as its edge must.
type endings struct{ out io.Writer }

func (e endings) Write(event []byte) (int, error) {
	if text := string(event); strings.Contains(text, "callback") && strings.Contains(text, `"receipt"`) {
		return e.out.Write(event)
	}
	return len(event), nil
}
