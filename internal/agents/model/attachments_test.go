package model

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/test/fake/mockmodel"
)

var placedAt = regexp.MustCompile(`is at (\S+)\]`)

// placed reads the files whose paths are in the last request.
func (r *rig) placed() (contents []string) {
	for _, match := range placedAt.FindAllStringSubmatch(r.last().Text(), -1) {
		data, err := os.ReadFile(match[1])
		r.want("the error in reading", err, nil)
		contents = append(contents, string(data))
	}
	return contents
}

func TestOtherFilesReachTheToolsByPath(t *testing.T) {
	r := newRig(t, mockmodel.Anthropic, mockmodel.Claude)
	r.ContextSize = 4000
	const archive, report = "PK\x03\x04\x00\xff", "%PDF-1.4 all ASCII"
	table := strings.Repeat("a,b\n", 2000)
	zip := r.Attach("a.zip", "application/zip", []byte(archive))
	r.prompt("look", zip, r.Attach("r.pdf", "application/pdf", []byte(report)),
		r.Attach("t.csv", "text/csv", []byte(table))).Complete()
	r.want("files", r.placed(), []string{archive, report, table})
	r.has(r.last().Body, "!ASCII", "!a,b")
	r.want("notices", r.notices(), "[attachment_placed attachment_placed attachment_placed]")

	path := placedAt.FindStringSubmatch(r.last().Text())[1]
	r.want("the error in writing", os.WriteFile(path, []byte("worked on"), 0o600), nil)
	r.prompt("go on").Complete()
	r.want("a file that was worked on", r.placed()[0], "worked on")
	r.prompt("again", zip).Complete()
	r.want("a file that was sent again", r.placed()[0], archive)

	r.launch.Workspace = t.TempDir()
	r.prompt("after a move").Complete()
	r.has(r.last().Text(), r.launch.Workspace)
	r.want("files after a move", r.placed(), []string{archive, report, table, archive})
	r.wantRefusals(0)
}

func TestAFileThatCannotBePlacedGetsANotice(t *testing.T) {
	r := newRig(t, mockmodel.Chat, mockmodel.Vendor{})
	r.want("the error in writing", os.WriteFile(filepath.Join(r.launch.Workspace, ".belay"), nil, 0o600), nil)
	r.prompt("look", r.Attach("a.zip", "application/zip", []byte("PK\x00"))).Complete()
	r.has(r.told(), `not given "a.zip"`, "cannot be put in the workspace")
}
