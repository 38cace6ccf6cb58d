package commands

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/describe"
)

func (c *call) retry(ctx context.Context) (Result, error) {
	cmd := events.Command{Kind: events.KindRetry, Files: c.word("files"), Confirm: c.word("confirm")}
	if c.args != "" {
		return Result{}, c.misused()
	}
	reply := "Running the last prompt again."
	if cmd.Files {
		reply = "Running the last prompt again, on the files as they were before it."
	}
	return c.began(reply, c.control(ctx, cmd))
}

func (c *call) undo(ctx context.Context) (Result, error) {
	cmd := events.Command{Kind: events.KindUndo, Files: c.word("files"), Confirm: c.word("confirm")}
	var err error
	cmd.Count, err = strconv.Atoi(cmp.Or(c.args, "1"))
	if err != nil {
		return Result{}, c.misused()
	}
	rewound, err := outcome[events.SessionRewound](ctx, c, cmd)
	if err != nil {
		return Result{}, err
	}
	lines := []string{fmt.Sprintf("Took %s out of the conversation. %s",
		describe.Count(len(rewound.Removed), "turn"), putBack(rewound.Files))}
	for _, prompt := range rewound.Removed {
		lines = append(lines, "> "+describe.Brief(prompt, 200))
	}
	if rewound.Files != nil {
		lines = append(lines, "To take this back: "+c.spell("redo"))
	}
	if kept := rewound.Kept; kept != nil {
		lines = append(lines, fmt.Sprintf("The changes to %s stay:", describe.Count(kept.Count, "file")))
		for _, line := range describe.Files(*kept, describe.FilesListed) {
			lines = append(lines, "  "+line)
		}
		again := strings.TrimSuffix(fmt.Sprint(c.spell("undo"), " ", cmd.Count), " 1")
		lines = append(lines, "To take them back too:", "  "+c.spell("redo"), "  "+again+" --files")
	}
	return sayLines(lines)
}

func (c *call) redo(ctx context.Context) (Result, error) {
	rewound, err := outcome[events.SessionRewound](ctx, c, events.Command{Kind: events.KindRedo})
	if err != nil {
		return Result{}, err
	}
	return say("Took the undo back: the conversation ends at turn %d again. %s", rewound.Tip, putBack(rewound.Files))
}

func putBack(files *events.Rewind) string {
	switch {
	case files == nil:
		return "Files stay as they are."
	case len(files.Left) > 0:
		return "Put the files back, but for some that were changed meanwhile: " + strings.Join(files.Left, ", ")
	case files.Count == 0:
		return "No file needed to change."
	}
	return "Put " + describe.Count(files.Count, "file") + " back."
}

// outcome sends the call's control, and returns the event that it led to.
func outcome[T events.Body](ctx context.Context, c *call, cmd events.Command) (body T, _ error) {
	if err := c.control(ctx, cmd); err != nil {
		return body, err
	}
	cause, err := c.cause(ctx)
	body, _ = cause.(T)
	return body, err
}
