package printed

import "strings"

// Stream turns output that comes in pieces into Markdown code blocks, for a surface
// that can only append. Nothing in the output can close its block. The zero value is ready.
type Stream struct {
	// fence opened the present block, if there is one.
	fence string
	// held is the end of the output so far, whose meaning depends on what follows.
	held    string
	midLine bool
}

// Write returns the Markdown for another piece of output.
func (s *Stream) Write(output string) string {
	output = s.held + output
	end := settled(output)
	s.held = output[end:]
	return s.markdown(output[:end])
}

// Close returns the Markdown that ends the block. A later Write begins another.
func (s *Stream) Close() string {
	text := s.markdown(s.held) + s.closing()
	*s = Stream{}
	return text
}

// settled is the length of output without half a line ending, half a sequence, or a line that may become a fence.
func settled(output string) int {
	start := strings.LastIndexByte(output, '\n') + 1
	line := output[start:]
	undecided := strings.ContainsAny(line, "\x1b\r") || strings.Trim(line, "` \t") == ""
	if undecided && len(line) < 16*maxSequence {
		return start
	}
	return len(output)
}

func (s *Stream) markdown(output string) string {
	var b strings.Builder
	for line := range strings.Lines(Text(output)) {
		if !s.midLine {
			b.WriteString(s.fit(line))
		}
		b.WriteString(line)
		s.midLine = !strings.HasSuffix(line, "\n")
		if s.midLine && strings.Trim(line, "` \t") == "" && strings.Contains(line, "```") {
			b.WriteString("\n") // or more backticks could make it as long as the fence
			s.midLine = false
		}
	}
	return b.String()
}

// fit begins a block that can hold line, unless the present one can.
func (s *Stream) fit(line string) string {
	text := strings.TrimLeft(line, " \t")
	backticks := len(text) - len(strings.TrimLeft(text, "`"))
	if backticks < len(s.fence) {
		return ""
	}
	closing := s.closing()
	// With four, the output of a Markdown file stays in one block.
	s.fence = strings.Repeat("`", max(backticks+1, 4))
	return closing + s.fence + "\n"
}

func (s *Stream) closing() string {
	switch {
	case s.fence == "":
		return ""
	case s.midLine:
		return "\n" + s.fence + "\n"
	}
	return s.fence + "\n"
}
