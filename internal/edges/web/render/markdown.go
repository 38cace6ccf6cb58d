package render

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	extast "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/util"

	"github.com/belay/belay/events"
	"github.com/belay/belay/internal/surface/markdown"
)

const (
	// Text past maxMarkdown bytes, or nested past maxDepth, is shown as it stands.
	maxMarkdown = 256 << 10
	maxDepth    = 48
)

var dialect = markdown.NewParser(
	parser.WithBlockParsers(util.Prioritized(parser.NewSetextHeadingParser(), 100)),
	parser.WithExtensions(extension.NewTaskListItemParser()),
)

// Markdown renders GitHub's dialect. An image becomes a link, so that showing a
// reply fetches nothing.
func Markdown(text string) (blocks []Block) {
	if len(text) > maxMarkdown || dense(text) {
		return Plain(text)
	}
	w := walker{source: []byte(text)}
	for n := range dialect.Parse(w.source).Children() {
		blocks = append(blocks, block(w.node(n, 0)))
	}
	if w.tooDeep {
		return Plain(text)
	}
	return blocks
}

// Prose is [Markdown] as one block, to stand among blocks of other kinds.
func Prose(text string) Block {
	var children []node
	for _, b := range Markdown(text) {
		children = append(children, b)
	}
	return block(element("div", "prose", children...))
}

// dense reports whether a paragraph has so many marks that pairing them, which
// can take quadratic time, would hold up the edge.
func dense(text string) bool {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		marks := 0
		for _, mark := range []string{"[", "*", "~", ">", "<", "- ", "+ ", " _"} {
			marks += strings.Count(paragraph, mark)
		}
		if marks > 4000 {
			return true
		}
	}
	return false
}

type walker struct {
	source  []byte
	tooDeep bool
}

func (w *walker) children(parent ast.Node, depth int) (out []node) {
	if depth > maxDepth {
		w.tooDeep = true
		return nil
	}
	for n := range parent.Children() {
		out = append(out, w.node(n, depth+1))
	}
	return out
}

func (w *walker) node(n ast.Node, depth int) node {
	wrap := func(tag, attribute string) node { return element(tag, attribute, w.children(n, depth)...) }
	switch n := n.(type) {
	case *ast.Text:
		if n.SoftLineBreak() || n.HardLineBreak() {
			return n.Value.Value(w.source) + "\n"
		}
		return n.Value.Value(w.source)
	case *ast.CodeSpan:
		return element("code", "", n.Value.Value(w.source))
	case *ast.AutoLink:
		label := n.Label.Str(w.source)
		return link(label, label)
	case *ast.Link:
		return link(n.Destination.Value(w.source), w.children(n, depth)...)
	case *ast.Image:
		return link(n.Destination.Value(w.source), append([]node{"Image: "}, w.children(n, depth)...)...)
	case *ast.Strong:
		return wrap("strong", "")
	case *ast.Emphasis:
		return wrap("em", "")
	case *extast.Strikethrough:
		return wrap("del", "")
	case *ast.Heading:
		return wrap("h"+strconv.Itoa(min(n.Level+1, 6)), "") // the page has the only h1
	case *ast.ThematicBreak:
		return element("hr", "")
	case *ast.CodeBlock:
		language, _ := n.Language(w.source)
		return code(events.Cut(language, 64), language, strings.TrimSuffix(n.Value.Str(w.source), "\n"))
	case *ast.Blockquote:
		return wrap("blockquote", "")
	case *ast.List:
		if n.IsOrdered() {
			return wrap("ol", strconv.Itoa(n.Start))
		}
		return wrap("ul", "")
	case *ast.ListItem:
		if status, ok := extension.TaskStatusOf(n); ok {
			return wrap("li", "task "+string(status))
		}
		return wrap("li", "")
	case *extast.Table:
		return element("div", "table", wrap("table", ""))
	case *extast.TableHeader:
		return element("thead", "", wrap("tr", ""))
	case *extast.TableBody:
		return wrap("tbody", "")
	case *extast.TableRow:
		return wrap("tr", "")
	case *extast.TableCell:
		if _, heading := n.Parent().(*extast.TableHeader); heading {
			return wrap("th", n.Alignment.String())
		}
		return cell(n.Alignment.String(), w.children(n, depth))
	}
	if ast.IsParagraph(n) {
		return wrap("p", "")
	}
	return wrap("span", "")
}

// proseBytes is the length from which a cell is given a width to wrap in, however narrow the page.
const proseBytes = 32

func cell(class string, children []node) node {
	if textBytes(children) >= proseBytes {
		class += " long"
	}
	return element("td", class, children...)
}

func textBytes(nodes []node) (size int) {
	for _, n := range nodes {
		switch n := n.(type) {
		case string:
			size += len(n)
		case []node:
			size += textBytes(n[2:])
		}
	}
	return size
}

// link shows an address that is not for a browser, such as a file's path, as text.
func link(address string, label ...node) node {
	u, err := url.Parse(address)
	switch {
	case err == nil && (u.Scheme == "mailto" || u.Host != "" && (u.Scheme == "https" || u.Scheme == "http")):
		if len(label) == 0 {
			label = []node{address}
		}
		return element("a", u.String(), label...)
	case len(label) == 0:
		return address
	}
	if only, _ := label[0].(string); address == "" || len(label) == 1 && only == address {
		return element("span", "", label...)
	}
	return element("span", "", append(label, element("span", "aside", " ("+address+")"))...)
}
