package decide

// FrameCursor names the session's runner, and the last of its frames that the
// log accounts for. It is zero while the session has none.
//
// Each commit stores one, and the next holder replays the frames after it. So a
// commit's cursor must cover exactly the frames whose events it completes: one
// too few repeats a frame, and one too many loses it. A frame whose events span
// commits, as a turn's end may, counts in the last of them; those events follow
// from the state, so a replay adds only the ones that are missing.
type FrameCursor struct {
	Runner string
	Frame  uint64
}

// Frames is the cursor of all that has been decided, apart from held text.
func (m *Machine) Frames() FrameCursor { return m.frames }

// Account says that a frame has been decided. It must follow that frame's input directly.
func (m *Machine) Account(frame uint64) {
	if n := len(m.held.runs); n > 0 {
		m.held.runs[n-1].frame = frame
		return
	}
	m.frames.Frame = frame
	m.closeGroup()
}

// UseRunner makes a new runner the session's, or none if the id is empty. The
// next commit stores that.
func (m *Machine) UseRunner(id string) {
	m.closeGroup()
	m.releaseText()
	m.frames = FrameCursor{Runner: id}
}

// dropRunner takes the runner out of the very commit that makes its agent's
// context wrong, so that no later holder can adopt it. why is as for StopTasks.
func (m *Machine) dropRunner(why string) {
	m.releaseText()
	m.stopTasks(why)
	if m.frames.Runner != "" {
		m.do(DropRunner{})
	}
	m.frames = FrameCursor{}
}
