package fakeagent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

var scripts = map[string]func(*turn) error{
	"ask":      func(t *turn) error { return t.say(t.use(t.shellCall(t.rest), nil)) },
	"ask2":     (*turn).askTwice,
	"asks":     (*turn).askEach,
	"tool":     (*turn).anyTool,
	"run":      (*turn).runCommand,
	"withdraw": (*turn).withdraw,
	"question": (*turn).question,

	"chunks": func(t *turn) error { return t.stream(t.number(0), 0) },
	"slow":   func(t *turn) error { return t.stream(t.number(0), time.Duration(t.number(1))*time.Millisecond) },
	"clock":  (*turn).clock,
	"lend":   func(t *turn) error { return errors.Join(t.say(fmt.Sprintln(os.Getpid(), t.id)), t.waitForCancel()) },
	"now":    (*turn).now,
	"line":   func(t *turn) error { return t.say(strings.Repeat("x", t.number(0))) },
	"flood":  (*turn).flood,
	"grow":   (*turn).grow,
	"calls":  (*turn).manyCalls,
	"text":   (*turn).longText,

	"garbage": (*turn).garbage,
	"broken":  func(t *turn) error { return t.raw(`{"jsonrpc":"2.0","method":"session/upd` + "\n") },
	"exit":    (*turn).exit,
	"fail":    func(t *turn) error { return errors.New(t.rest) },
	"limit":   (*turn).limit,
	"stop":    func(t *turn) error { t.result["stopReason"] = t.arg(0); return nil },
	"hang":    func(t *turn) error { return errors.Join(t.say("hanging"), t.waitForCancel()) },
	"deaf":    func(t *turn) error { _ = t.say("deaf"); select {} },
	"spawn":   (*turn).spawn,

	"recall":  (*turn).recall,
	"usage":   (*turn).usage,
	"steps":   (*turn).steps,
	"options": (*turn).sayOptions,
	"mode":    (*turn).leaveMode,
	"mcp":     func(t *turn) error { return t.say(toJSON(t.servers)) },
	"blocks":  func(t *turn) error { return t.say(toJSON(t.blocks)) },
	"rich":    (*turn).rich,

	"plan":    (*turn).plan,
	"lists":   (*turn).lists,
	"listen":  (*turn).listen,
	"team":    (*turn).team,
	"squeeze": (*turn).squeeze,
}

// These run other scripts, so the table cannot name them.
func init() {
	scripts["spend"] = (*turn).spend
	scripts["later"] = (*turn).later
	scripts["job"] = (*turn).job
}

func (t *turn) stream(n int, gap time.Duration) error {
	for i := 0; i < n && t.ctx.Err() == nil; i++ {
		if gap > 0 {
			select {
			case <-time.After(gap):
			case <-t.ctx.Done():
				return nil
			}
		}
		_ = t.say(chunk(i))
	}
	return nil
}

func (t *turn) clock() error {
	gap, due := time.Duration(t.number(1))*time.Millisecond, time.Now()
	for i := 0; i < t.number(0) && t.ctx.Err() == nil; i++ {
		due = due.Add(gap)
		time.Sleep(time.Until(due))
		_ = t.say(fmt.Sprintln(due.UnixMicro()))
	}
	return nil
}

func (t *turn) now() error {
	pause := time.Duration(t.number(0)) * time.Millisecond
	time.Sleep(pause)
	defer time.Sleep(pause)
	return t.say(fmt.Sprintln(time.Now().UnixMicro()))
}

func (t *turn) flood() error {
	for range 256 {
		_ = t.say(strings.Repeat("x", 16<<10))
	}
	return os.WriteFile(filepath.Join(t.cwd, t.arg(0)), nil, 0o600)
}

func (t *turn) raw(lines string) error {
	_, err := io.WriteString(t.out, lines)
	return err
}

func (t *turn) garbage() error {
	_ = t.say("before ")
	t.update("a_kind_from_the_future", object{"content": 7})
	err := t.raw("Loaded cached credentials.\r\n\n\x00\xff\x1b[31m\n{\"unfinished\":\n[1,2]\nnull\n{\"level\":\"info\",\"id\":3,\"result\":{}}\n")
	return errors.Join(err, t.say("after"))
}

func (t *turn) exit() error {
	defer die("exiting in mid-turn, as asked")
	return t.say("exiting")
}

func (t *turn) recall() error {
	return t.say(strings.Join(append([]string{"recall:"}, t.prompts[:len(t.prompts)-1]...), "\n"))
}

func (t *turn) sayOptions() error {
	return t.say(fmt.Sprintf("model=%s effort=%s mode=%s", t.option("model"), t.option("effort"), t.option("mode")))
}

func (t *turn) leaveMode() error {
	mode := t.arg(0)
	t.setOption("mode", mode)
	if t.has("legacy") {
		t.update("current_mode_update", object{"currentModeId": mode})
	} else {
		t.update("config_option_update", t.settings())
	}
	for t.option("mode") == mode {
		select {
		case <-t.modeSet:
		case <-t.ctx.Done():
			return nil
		}
	}
	return t.sayOptions()
}

// pixel is a PNG of one pixel.
const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="

func (t *turn) rich() error {
	id, path := t.callID(), filepath.Join(t.cwd, "hello.txt")
	t.update("agent_thought_chunk", object{"content": text("thinking")})
	t.update("plan", object{"entries": []object{
		{"content": "Read the file", "status": "completed", "priority": "high"},
		{"content": "Edit the file", "status": "in_progress", "priority": "medium"},
	}})
	t.update("tool_call", object{"toolCallId": id, "name": "Edit", "title": "Edit hello.txt", "kind": "edit", "status": "in_progress"})
	t.update("tool_call_update", object{"toolCallId": id, "status": "completed", "content": []object{
		{"type": "diff", "path": path, "oldText": "hello\n", "newText": "goodbye\n"},
	}})
	t.update("agent_message_chunk", object{"content": object{"type": "image", "mimeType": "image/png", "data": pixel}})
	t.update("session_info_update", object{"title": "Rich turn"})
	t.after = func() { t.update("session_info_update", object{"title": "After the turn"}) }
	return errors.Join(t.say(""), t.say("rich"))
}

func (t *turn) askEach() error {
	var outcomes []string
	for command := range strings.SplitSeq(t.rest, "; ") {
		outcomes = append(outcomes, t.use(t.shellCall(command), nil))
	}
	return t.say(strings.Join(outcomes, ", "))
}
