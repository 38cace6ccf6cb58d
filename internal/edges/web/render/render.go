// Package render turns untrusted text into trees that the web app builds DOM
// nodes from. No HTML is made or parsed on the way, so there is none to sanitise:
// text can only ever become a text node.
package render

import (
	"encoding/json"
	"iter"
	"strings"
	"unicode/utf8"
)

// Block is one top-level node, as JSON. A node is a string, which is text, or
// [tag, attribute, children…]. The attribute is the address of an a, the start
// of an ol, and otherwise a class.
//
// While text grows at its end, the blocks before the last mostly stay the same,
// so a page needs to be sent only the others.
type Block = json.RawMessage

type node = any

func element(tag, attribute string, children ...node) node {
	return append([]node{tag, attribute}, children...)
}

func block(n node) Block {
	data, _ := json.Marshal(n) // strings and lists always encode
	return data
}

// piece bounds a block of plain text.
const piece = 16 << 10

// pieces yields text in parts of at most a piece each, cut between characters.
func pieces(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for text != "" {
			end := min(len(text), piece)
			for end < len(text) && end > piece-utf8.UTFMax && !utf8.RuneStart(text[end]) {
				end--
			}
			if !yield(text[:end]) {
				return
			}
			text = text[end:]
		}
	}
}

// Plain is text as it stands, in blocks that run on from one another.
func Plain(text string) (blocks []Block) {
	for part := range pieces(text) {
		blocks = append(blocks, block(element("span", "plain", part)))
	}
	return blocks
}

// Note is a line of text with a class.
func Note(class, text string) Block { return block(element("p", class, text)) }

// maxDiffLines bounds the lines that get an element each. The rest are shown, uncoloured.
const maxDiffLines = 3000

// Diff draws a unified diff of one file.
func Diff(path, unified string) Block {
	var lines []node
	_, hunks, _ := strings.Cut(unified, "\n@@")
	if hunks != "" {
		hunks = "@@" + hunks
	}
	for hunks != "" && len(lines) < maxDiffLines {
		var line string
		line, hunks, _ = strings.Cut(hunks, "\n")
		class := map[string]string{"+": "added", "-": "removed", "@": "hunk"}[line[:min(len(line), 1)]]
		lines = append(lines, element("span", class, line+"\n"))
	}
	return block(element("figure", "diff", element("figcaption", "", path), element("pre", "", append(lines, element("span", "", hunks))...)))
}
