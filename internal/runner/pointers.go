package runner

import (
	"bytes"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/util"

	"github.com/belay/belay/internal/lazy"
	"github.com/belay/belay/internal/surface/markdown"
)

// keptReply is how much of a reply's end is always looked through for files.
const keptReply = 64 << 10

// replyTail is the end of what the agent has said in a turn.
type replyTail struct {
	// messages are oldest first. id is the last one's.
	messages [][]byte
	id       string
	size     int
}

func (t *replyTail) add(id, text string) {
	if len(t.messages) == 0 || id != t.id {
		t.messages = append(t.messages, nil)
		t.id = id
	}
	last := &t.messages[len(t.messages)-1]
	*last = append(*last, text...)
	t.size += len(text)
	for len(t.messages) > 1 && t.size-len(t.messages[0]) >= keptReply {
		t.size -= len(t.messages[0])
		t.messages[0] = nil
		t.messages = t.messages[1:]
	}
	if first := t.messages[0]; len(first) > 2*keptReply {
		t.messages[0] = bytes.Clone(first[len(first)-keptReply:])
		t.size -= len(first) - keptReply
	}
}

// pointer is a file that a reply names in a picture or a link.
type pointer struct {
	path     string
	embedded bool
	// onlyIfNew is for a kind of file that projects are also made of.
	onlyIfNew bool
}

// Agents link to every source file that they mention, so a link counts only for these kinds.
var (
	products = strings.Fields(`.png .jpg .jpeg .gif .webp .svg .pdf .csv .tsv .xlsx .docx .pptx .odt .ods
		.zip .gz .tgz .tar .mp3 .wav .ogg .mp4 .webm .mov .patch .diff`)
	texts = strings.Fields(".md .txt .log .html .json .xml")
)

var replyParser = sync.OnceValue(func() parser.Parser {
	references := util.Prioritized(parser.LinkReferenceParagraphTransformer, 100)
	return markdown.NewParser(parser.WithParagraphTransformers(references))
})

// pointers lists the files that the reply points to, in order. What is set as code points to nothing.
func (t *replyTail) pointers() (found []pointer) {
	for _, message := range t.messages {
		if !bytes.Contains(message, []byte("](")) && !bytes.Contains(message, []byte("]:")) {
			continue
		}
		source := []byte(strings.ToValidUTF8(string(message), "\uFFFD") + "\n")
		_ = ast.Walk(replyParser().Parse(source), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
			if p := pointerOf(n, source); entering && p.path != "" {
				found = append(found, p)
			}
			return ast.WalkContinue, nil
		})
	}
	return found
}

func pointerOf(n ast.Node, source []byte) pointer {
	switch n := n.(type) {
	case *ast.Image:
		return pointer{path: localPath(n.Destination.Value(source)), embedded: true}
	case *ast.Link:
		name := localPath(n.Destination.Value(source))
		extension := strings.ToLower(path.Ext(name))
		isText := slices.Contains(texts, extension)
		if isText || slices.Contains(products, extension) {
			return pointer{path: name, onlyIfNew: isText}
		}
	}
	return pointer{}
}

// remote matches an address with a scheme or a host. One letter is a drive.
var remote = lazy.Regexp(`^(//|[A-Za-z][\w+.-]+:)`)

// localPath is the file behind an address, or empty if it is not on this machine.
// A line's number stays on it, so a link into a file has no known extension.
func localPath(address string) string {
	for _, scheme := range []string{"file://", "sandbox:"} {
		address = strings.TrimPrefix(address, scheme)
	}
	if remote().MatchString(address) {
		return ""
	}
	if decoded, err := url.PathUnescape(address); err == nil {
		return decoded
	}
	return address
}
