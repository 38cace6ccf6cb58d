//go:build interop

package web

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay/belay/events"
	"github.com/belay/belay/test/rig/harness"
)

func TestNothingTypedIsLost(t *testing.T) {
	o := newOffice(t, play{})
	if o == nil {
		return
	}
	o.try("a mistyped folder", mistypedFolder)
	o.try("choices outlast a reload", choicesOutlastAReload)
	o.try("messages wait for the edge and commands do not", messagesWaitAndCommandsDoNot)
	o.try("a cancelled message that had arrived", cancelledMessageThatArrived)
	o.try("a form out of range", formOutOfRange)
	o.try("drafts outlast other pages", draftsOutlastOtherPages)
	o.try("attachments come back", attachmentsComeBack)
	o.try("a slow upload", slowUpload)
	o.try("a reason with Allow", reasonWithAllow)
	o.try("a fork whose answer is lost", forkWhoseAnswerIsLost)
}

const (
	folderField = `[aria-label="Workspace"]`
	countField  = `.gate input[inputmode="numeric"]`
)

func mistypedFolder(t *testing.T, o *office) {
	folder := filepath.Join(o.stage.Workspace, "not-yet")
	o.visit("/")
	o.write(folderField, folder)
	o.say("tidy up")
	o.shows(".start .problem", "not-yet")
	o.holds("textarea", "tidy up")
	o.shoot("mistyped-folder")
	harness.Must(t, os.Mkdir(folder, 0o755))
	o.press(".send")
	o.shows(".reply", "echo: tidy up")

	// An owner that starts later refuses a session after its page has opened.
	late, err := o.stage.Client.Open(t.Context(), events.Spec{Pool: "late", Workspace: folder + "-typo"})
	harness.Must(t, err)
	o.watch(late)
	o.say("in the wrong place")
	o.shows(".letter", "Waiting for an owner")
	o.stage.Owner(play{}.owner("late"))
	o.shows("h1", "Deleted session")
	o.press(".letter .edit")
	o.holds(".start textarea", "in the wrong place")
}

func choicesOutlastAReload(t *testing.T, o *office) {
	folder := filepath.Join(o.stage.Workspace, "chosen")
	harness.Must(t, os.Mkdir(folder, 0o755))
	o.visit("/")
	o.write(folderField, folder)
	o.choose(`[aria-label="Worktree"]`, "none")
	o.write("textarea", "[ask] make clean")
	o.reload()
	o.holds(folderField, folder)
	o.holds(`[aria-label="Worktree"]`, "none")
	o.holds("textarea", "[ask] make clean")
	o.press(".send")
	o.reads(".gate .folder code", folder)
}

func messagesWaitAndCommandsDoNot(t *testing.T, o *office) {
	session := o.watch(o.create("demo"))
	o.wire.cut()
	const path = "/var/log/app.log has the error"
	for _, text := range []string{"run tests", "fix that", "run tests", path, "never mind", "/mode dont_ask"} {
		o.say(text)
	}
	o.count(`.letter[data-state="offline"]`, 5)
	o.shows(`.letter[data-state="held"]`, "/mode dont_ask")
	o.shoot("waiting-messages")
	o.press(".letter:nth-child(5) .cancel")
	o.count(".letter", 5)

	// The same words twice running are sent twice only by someone who has been told.
	o.say(path)
	o.shows(".toasts", "already waiting")
	o.holds("textarea", path)
	o.press(".send")
	o.count(".letter", 6)

	o.reload()
	o.wire.set(nil)
	o.reads(".turn .bubble", "run tests", "fix that", "run tests", path)
	o.count(`.page[data-status="idle"] .letter`, 2)
	if state := o.stage.state(session); state.Settings.Mode != events.ModeDefault || state.Generation != 4 {
		t.Fatalf("the mode is %s, after %d turns", state.Settings.Mode, state.Generation)
	}

	// What is written after a command is meant for the session as the command leaves it.
	o.shows(`.letter[data-state="behind"]`, "the command above")
	o.press(".resend")
	o.holds(`[aria-label="Mode"]`, "dont_ask")
	o.reads(".turn .bubble", "run tests", "fix that", "run tests", path, path)
}

func cancelledMessageThatArrived(t *testing.T, o *office) {
	session := o.watch(o.create(""))
	o.say("[hang]")
	o.shows(".reply", "hanging")
	o.wire.set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/view") {
			w.WriteHeader(http.StatusBadGateway) // or the page would see the message in the queue
			return
		}
		losing("/messages")(w, r, pass)
	})
	o.wire.CloseClientConnections()
	o.say("drop the database")
	harness.Until(t, session, "the message", func(s *events.State) bool { return len(s.Queue) == 1 })
	o.press(".letter .cancel")
	harness.Until(t, session, "an empty queue", func(s *events.State) bool { return len(s.Queue) == 0 })
	o.press(".stop")
}

func formOutOfRange(t *testing.T, o *office) {
	session := o.watch(o.create(""))
	o.say("[question]")
	o.shows(".gate legend", "from 1 to 9")
	o.press(".respond")
	o.shows(".gate .problem", "Nothing is filled in")
	o.write(countField, "12")
	o.press(".respond")
	o.shows(".gate .problem", `"How many?" takes a whole number from 1 to 9, not "12"`)
	o.shoot("form-refused")
	o.say("skip; skip; 12; skip; skip")
	o.shows(`.letter[data-state="failed"]`, "from 1 to 9")
	harness.Gates(t, session, 1)

	o.ready(".respond")
	eval[bool](o.tab, `!all('`+countField+`')[0].select()`)
	o.do(chromedp.KeyEvent("7"))
	o.ready(".respond")
	o.do(chromedp.KeyEvent(kb.Enter))
	o.shows(".reply", `{"count":7}`)
	o.until(`/How many.* — answered by admin.* 7;/.test(text(".verdict"))`)
}

func draftsOutlastOtherPages(t *testing.T, o *office) {
	session := o.watch(o.create(""))
	o.say("[question]")
	o.press(".choice")
	o.write(countField, "4")
	o.attach("notes.txt", 10)
	kept := func() {
		o.shows(".composer .chip", "notes.txt")
		o.holds(countField, "4")
		o.reads(".choice:has(:checked)", "Red")
	}
	o.press(`.tabs a[href$="timeline"]`)
	o.count(".facts", 1)
	o.press(".tabs a")
	kept()
	o.reload()
	kept()

	_, err := session.Answer(t.Context(), events.Answer{Verdict: events.Skip})
	harness.Must(t, err)
	o.shows(".letter", "closed before you sent this")
	o.reads(".letter .bubble", "4")
	o.say("with the notes")
	o.shows(".turn .chip", "notes.txt")
}

func attachmentsComeBack(_ *testing.T, o *office) {
	o.watch(o.create("demo"))
	o.attach("trace.txt", 10)
	o.say("/status")
	o.shows(".toasts", "takes no attachments")
	o.shows(".composer .chip", "trace.txt")

	o.say("/undo many")
	o.shows(`.letter[data-state="failed"] .chip`, "trace.txt")
	o.reload()
	o.press(".letter .edit")
	o.holds("textarea", "/undo many")
	o.shows(".composer .chip", "trace.txt")

	o.wire.cut()
	eval[bool](o.tab, `!all("textarea")[0].select()`)
	o.say("read this")
	o.shows(`.letter[data-state="offline"] .chip`, "trace.txt")
	o.reload()
	o.wire.set(nil)
	o.shows(".turn .chip", "trace.txt")
	o.reads(".turn .bubble", "read this")
}

func slowUpload(_ *testing.T, o *office) {
	o.watch(o.create("demo"))
	release := make(chan struct{})
	o.wire.set(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/attachments") {
			select {
			case <-release:
			case <-o.ctx.Done():
			}
		}
		pass.ServeHTTP(w, r)
	})
	defer close(release)
	o.attach("video.bin", 16<<20) // more than the sockets hold
	o.say("watch this")
	o.shows(`.letter[data-state="uploading"]`, "watch this")
	o.until(`((bar) => bar?.value > 0 && bar.value < 1)(all(".letter progress")[0])`)
	o.write("textarea", "and then this")
	o.do(chromedp.KeyEvent(kb.Enter))
	o.count(".letter", 2)
	o.shoot("uploading")
	release <- struct{}{}
	o.reads(".turn .bubble", "watch this", "and then this")
}

func reasonWithAllow(t *testing.T, o *office) {
	session := o.watch(o.create(""))
	o.say("[ask] make deploy")
	o.write(".gate input", "only to staging")
	o.press(".allow")
	o.shows(".gate .problem", "only with Deny")
	harness.Gates(t, session, 1)
	o.press(".allow")
	o.shows(".verdict", "allowed")
	o.reads(".letter .bubble", "only to staging")
}

func forkWhoseAnswerIsLost(t *testing.T, o *office) {
	session := o.create("demo")
	o.stage.run(session, "Mend the importer")
	before := o.sessions()
	o.watch(session)
	o.press(".more")
	o.wire.set(losing("/forks"))
	o.press("dialog .fork")
	o.shows(".toasts", "cannot be reached")
	o.wire.set(nil)
	o.press("dialog .fork")
	o.reads("h1", "Fork: Mend the importer")
	o.shows("nav", "Fork: Mend the importer")
	if forks := o.sessions() - before; forks != 1 {
		t.Errorf("there are %d forks", forks)
	}
}
