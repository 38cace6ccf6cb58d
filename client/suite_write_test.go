package client_test

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/belay/belay/actors"
	"github.com/belay/belay/client"
	"github.com/belay/belay/events"
	"github.com/belay/belay/recovery"
	"github.com/belay/belay/test/rig/harness"
)

// awkward texts must serve as names and ids, though they mean something in a URL or a subject.
var awkward = []string{"..", "/", "a/b?c=d#e%2F", "*.>", " ü\n"}

func prompting(w *world) {
	s := w.session()
	for i, id := range awkward {
		first := try(s.Run(w.ctx, client.Input{ID: id, Text: "<hi> & \x1b"})).must(w)
		w.check(first.Reply == "echo: <hi> & \x1b" && first.InputID == id && first.Generation == uint64(i+1), "an echo", first)
		w.check(first.Admission == events.AdmissionID(s.ID(), id), "the derived admission id", first)
		w.check(w.submit(s, id, "<hi> & \x1b") == first && try(s.Wait(w.ctx, id)).must(w) == first, "the first receipt again")
	}
	first := try(s.Submit(w.ctx, client.Input{ID: awkward[0], Text: "other"})).fails(w, events.ErrConflict)
	w.check(first.Generation == 1, "the first receipt beside the conflict", first)
	try(s.Receipt(w.ctx, "never sent")).fails(w, events.ErrNotFound)

	failed := try(s.Run(w.ctx, client.Input{Text: "[fail] no"})).must(w)
	w.check(failed.Outcome == events.Failed && failed.Err() != nil, "a failure in the receipt", failed)
	yes := try(s.Run(w.ctx, client.Input{Text: "[ask] ls", Yes: true})).must(w)
	w.check(yes.Reply == "allowed", "a permission allowed in advance", yes)
	turn := try(s.History(w.ctx, "", 1)).must(w).Turns[0]
	w.check(turn.Admission.By == w.c.Principal(), "the client's principal in the log", turn.Admission.By)
}

func badInput(w *world) {
	s, limits := w.session(), w.c.Limits()
	try(s.Submit(w.ctx, client.Input{Text: " "})).fails(w, events.ErrInvalid)
	try(s.Submit(w.ctx, client.Input{Text: "\xff"})).fails(w, events.ErrInvalid)
	try(s.Submit(w.ctx, client.Input{Text: "x", Kind: events.KindDelete})).fails(w, events.ErrInvalid)
	try(s.Submit(w.ctx, client.Input{ID: strings.Repeat("i", 513), Text: "x"})).fails(w, events.ErrTooLarge)
	try(s.Submit(w.ctx, client.Input{Text: strings.Repeat("x", limits.PromptBytes+1)})).fails(w, events.ErrTooLarge)
	try(s.Submit(w.ctx, client.Input{Text: "x", Files: make([]client.File, limits.Attachments+1)})).fails(w, events.ErrTooLarge)
	try(s.History(w.ctx, "nonsense", 1)).fails(w, events.ErrInvalid)
	try(s.Blob(w.ctx, events.BlobOf([]byte("absent")))).fails(w, events.ErrNotFound)
	w.check(try(s.State(w.ctx)).must(w).Seq == 0, "nothing stored")

	r := try(s.Configure(w.ctx, events.Change{Mode: "wild"})).fails(w, events.ErrInvalid)
	w.check(r.Outcome == events.Refused, "the refusal's receipt", r)
	try(s.Control(w.ctx, events.Command{Kind: events.KindDiscard})).fails(w, events.ErrStale)
	try(w.c.Users(w.ctx)).fails(w, events.ErrForbidden)
}

func largeValues(w *world) {
	s, text, data := w.session(), strings.Repeat("é<", 40<<10), bytes.Repeat([]byte{0, 0xff, 1}, 200<<10)
	early := try(s.Upload(w.ctx, client.File{Name: "early.txt", Data: []byte("early")})).must(w)
	r := try(s.Run(w.ctx, client.Input{Text: text, Attachments: []events.Attachment{early}, Files: []client.File{{Name: "a.bin", Data: data}}})).must(w)
	w.check(r.Outcome == events.Completed, "a completed turn", r.Reason)
	prompt := try(s.History(w.ctx, "", 1)).must(w).Turns[0].Admission.Prompt
	w.check(prompt.Whole != nil, "an abridged prompt")
	prompt = try(client.Whole(w.ctx, s, prompt)).must(w)
	w.check(prompt.Text == text && len(prompt.Attachments) == 2 && prompt.Attachments[0] == early, "the whole prompt")
	w.check(bytes.Equal(try(s.Blob(w.ctx, prompt.Attachments[1].Blob)).must(w), data), "the file's bytes")
	w.check(w.run(s, "[line 100000]").Reply == strings.Repeat("x", 100000), "the whole reply")
}

// noOwner uses a pool of its own, whose owner comes late and then dies.
func noOwner(w *world) {
	s := try(w.c.Open(w.ctx, events.Spec{Pool: "late"})).must(w)
	w.check(w.submit(s, "a", "[hang]").Status == events.Accepted, "an input stored with no owner")
	brief, cancel := context.WithTimeout(w.ctx, 300*time.Millisecond)
	defer cancel()
	last := try(s.Wait(brief, "a")).fails(w, context.DeadlineExceeded)
	w.check(last.Status == events.Accepted || last.Status == "", "the last receipt seen", last)
	posted := try(s.Post(w.ctx, events.Command{Kind: events.KindConfigure, InputID: "t", Change: &events.Change{Title: "late"}})).must(w)
	w.check(posted.Status == events.Accepted, "a control stored with no owner", posted)

	owner := w.rig.Owner(actors.Config{Pool: "late"})
	w.check(try(s.Await(w.ctx, "t", recovery.Decided)).must(w).Outcome == events.Completed, "the control done")
	w.submit(s, "b", "behind")
	harness.Until(w, s, "a turn and a queue", func(s *events.State) bool { return s.Running() && len(s.Queue) == 1 })
	owner.Kill()
	w.rig.Owner(actors.Config{Pool: "late"})
	w.check(try(s.Wait(w.ctx, "a")).must(w).Status == events.Unknown, "a lost turn")
	w.check(try(s.Wait(w.ctx, "b")).must(w).Blocked, "an input blocked behind it")
	try(s.Control(w.ctx, events.Command{Kind: events.KindDiscard})).must(w)
	w.check(try(s.Wait(w.ctx, "a")).must(w).Outcome == events.Discarded, "the lost turn discarded")
	w.check(try(s.Wait(w.ctx, "b")).must(w).Reply == "echo: behind", "the queue to go on")
}

func gating(w *world) {
	s := w.session()
	theirs, driver := w.share(s, w.user("other", events.Approver)), w.share(s, w.user("driver", events.Driver))
	w.submit(s, "a", "[ask2]")
	gates := harness.Gates(w, s, 2)
	try(s.Answer(w.ctx, events.Answer{Verdict: events.Allow})).fails(w, events.ErrAmbiguous)
	try(driver.Answer(w.ctx, events.Answer{Gate: gates[0].ID, Verdict: events.Allow})).fails(w, events.ErrForbidden)
	try(s.Answer(w.ctx, events.Answer{Gate: gates[0].ID, Verdict: events.Allow})).must(w)
	late := try(theirs.Answer(w.ctx, events.Answer{Gate: gates[0].ID, Verdict: events.Deny})).fails(w, events.ErrGateSettled)
	w.check(late.Winner != nil && *late.Winner.By == w.c.Principal(), "the winner named", late)
	try(theirs.Answer(w.ctx, events.Answer{Verdict: events.Deny})).must(w)
	reply := try(s.Wait(w.ctx, "a")).must(w).Reply
	w.check(strings.Contains(reply, gates[0].Tool.Command+" allowed") && strings.Contains(reply, gates[1].Tool.Command+" denied"), "each verdict at its request", reply)
	try(s.Answer(w.ctx, events.Answer{Verdict: events.Allow})).fails(w, events.ErrGateClosed)
}

func granting(w *world) {
	s := w.session()
	for _, scope := range []events.Scope{events.ScopeTool, events.ScopeDir} {
		w.submit(s, string(scope), "[ask] ls")
		harness.Gates(w, s, 1)
		try(s.Answer(w.ctx, events.Answer{Verdict: events.Allow, Grant: scope})).must(w)
		try(s.Wait(w.ctx, string(scope))).must(w)
		var grants []events.Grant
		harness.Eventually(w, "the grant", func() bool { grants = try(s.Grants(w.ctx)).must(w); return len(grants) == 1 })
		w.check(w.run(s, "[ask] again").Reply == "allowed", "the grant to answer")
		w.ok(w.c.Revoke(w.ctx, grants[0]))
		w.check(len(try(s.Grants(w.ctx)).must(w))+len(try(w.c.DirectoryGrants(w.ctx)).must(w)) == 0, "no grant left")
	}
}

func cancelling(w *world) {
	s := w.session()
	w.submit(s, "a", "[hang]")
	w.submit(s, "b", "queued")
	try(s.Cancel(w.ctx, "b")).must(w)
	harness.Until(w, s, "the turn", (*events.State).Running)
	stop := events.Command{Kind: events.KindCancel, InputID: "stop"}
	first := try(s.Control(w.ctx, stop)).must(w)
	for _, id := range []string{"a", "b"} {
		w.check(try(s.Wait(w.ctx, id)).must(w).Outcome == events.Cancelled, id+" cancelled")
	}
	w.check(try(s.Control(w.ctx, stop)).must(w) == first, "a repeated stop to change nothing")
}

func rewinding(w *world) {
	s := w.session()
	w.run(s, "one")
	w.run(s, "two")
	try(s.Control(w.ctx, events.Command{Kind: events.KindUndo, Count: 1})).must(w)
	fork := try(s.Fork(w.ctx, "f", "a fork")).must(w)
	w.check(try(s.Fork(w.ctx, "f", "a fork")).must(w).ID() == fork.ID(), "the same fork again")
	try(s.Fork(w.ctx, "g", "a fork")).fails(w, events.ErrExists)
	recalled := w.run(fork, "[recall]").Reply
	w.check(strings.Contains(recalled, "one") && !strings.Contains(recalled, "two"), "the context without the undone turn", recalled)
	retry := try(s.Control(w.ctx, events.Command{Kind: events.KindRetry})).must(w)
	w.check(try(s.Wait(w.ctx, retry.InputID)).must(w).Reply == "echo: one", "the last turn again")
}

func deleting(w *world) {
	s := try(w.c.Open(w.ctx, events.Spec{Name: "doomed"})).must(w)
	w.run(s, "one")
	f := try(s.Follow(w.ctx)).must(w)
	defer f.Close()
	try(s.Control(w.ctx, events.Command{Kind: events.KindDelete})).fails(w, events.ErrForbidden)
	admin := try(w.user("admin", events.Admin).Session(w.ctx, "doomed")).must(w)
	deletion := try(admin.Control(w.ctx, events.Command{Kind: events.KindDelete})).must(w)
	again := try(admin.Receipt(w.ctx, deletion.InputID)).must(w)
	w.check(again.Outcome == events.Completed, "the deletion's receipt to stay as it was", again)
	for f.State().Deleted == nil {
		try(f.Next(w.ctx)).must(w)
	}
	r := try(s.Run(w.ctx, client.Input{Text: "late"})).must(w)
	w.check(r.Outcome == events.Refused && r.Code == events.ErrDeleted.Code, "a refusal", r)
	w.check(try(w.c.Open(w.ctx, events.Spec{Name: "doomed"})).must(w).ID() != s.ID(), "a new id for the name")
}

func usingMCP(w *world) {
	s := w.session()
	server := events.MCPServer{Name: "docs", Transport: "http", URL: "http://127.0.0.1:1/mcp", Headers: map[string]string{"Key": "hush-hush"}}
	defer try(s.UseMCP(w.ctx, []events.MCPServer{server})).must(w)()
	state := try(s.State(w.ctx)).must(w)
	w.check(len(state.Settings.MCP) == 1 && state.Settings.MCP[0] == server.Ref(s.ID()), "only a fingerprint stored", state.Settings)
	w.check(strings.Contains(w.run(s, "[mcp]").Reply, "hush-hush"), "the agent to get the secret")
}
