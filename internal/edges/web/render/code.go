package render

import (
	"strings"
	"sync"
	"time"

	"github.com/alecthomas/chroma/v3"
	"github.com/alecthomas/chroma/v3/lexers"
)

const (
	// Code past maxHighlighted bytes, or past lexTime, is shown uncoloured.
	maxHighlighted = 32 << 10
	lexTime        = time.Second
	// cacheBytes bounds the source text of the highlighted code that is kept.
	cacheBytes = 1 << 20
)

// highlighted saves lexing every finished code block again at each piece of a reply.
var highlighted struct {
	sync.Mutex
	spans map[[2]string][]node
	bytes int
}

// languages has every lexer by name, alias and file extension. The library's
// own search takes milliseconds to fail.
var languages = sync.OnceValue(func() map[string]chroma.Lexer {
	all := map[string]chroma.Lexer{}
	for _, lexer := range lexers.GlobalLexerRegistry.Lexers {
		for _, glob := range lexer.Config().Filenames {
			all[strings.TrimPrefix(glob, "*.")] = lexer
		}
	}
	for _, lexer := range lexers.GlobalLexerRegistry.Lexers {
		for _, name := range append([]string{lexer.Config().Name}, lexer.Config().Aliases...) {
			all[strings.ToLower(name)] = lexer
		}
	}
	return all
})

// Code is highlighted code under a caption, which may be empty.
func Code(caption, language, text string) Block { return block(code(caption, language, text)) }

func code(caption, language, text string) node {
	return element("figure", "code", element("figcaption", "", caption), element("pre", "", spans(strings.ToLower(language), text)...))
}

func spans(language, text string) []node {
	if language == "" || len(text) > maxHighlighted || languages()[language] == nil {
		return []node{text}
	}
	key := [2]string{language, text}
	c := &highlighted
	c.Lock()
	found := c.spans[key]
	c.Unlock()
	if found != nil {
		return found
	}
	found = lex(languages()[language], text)
	c.Lock()
	defer c.Unlock()
	c.bytes += len(text) + 64
	if c.spans == nil || c.bytes > cacheBytes {
		c.spans = map[[2]string][]node{}
		c.bytes = len(text)
	}
	c.spans[[2]string{language, strings.Clone(text)}] = found
	return found
}

// lex never alters the text: from wherever a lexer does, or fails, the rest is left plain.
func lex(lexer chroma.Lexer, text string) (out []node) {
	defer func() {
		_ = recover() // a lexer reports a pattern that ran out of time by panicking
		out = append(out, text)
	}()
	giveUp := time.Now().Add(lexTime)
	tokens, err := chroma.Coalesce(lexer).Tokenise(&chroma.TokeniseOptions{State: "root"}, text)
	if err != nil {
		return nil
	}
	for token := range tokens {
		if token.Value == text+"\n" {
			token.Value = text
		}
		if !strings.HasPrefix(text, token.Value) || time.Now().After(giveUp) {
			break
		}
		text = text[len(token.Value):]
		if class(token.Type) == "" {
			out = append(out, token.Value)
		} else {
			out = append(out, element("span", class(token.Type), token.Value))
		}
	}
	return out
}

func class(t chroma.TokenType) string {
	switch {
	case t.InCategory(chroma.Comment):
		return "comment"
	case t == chroma.KeywordType || t == chroma.NameBuiltin || t == chroma.NameClass ||
		t.InSubCategory(chroma.LiteralNumber) || t == chroma.KeywordConstant:
		return "value"
	case t.InCategory(chroma.Keyword):
		return "keyword"
	case t.InSubCategory(chroma.LiteralString) || t == chroma.GenericInserted:
		return "string"
	case t == chroma.NameFunction || t == chroma.NameTag || t == chroma.NameAttribute || t == chroma.NameDecorator:
		return "name"
	case t == chroma.GenericDeleted:
		return "deleted"
	}
	return ""
}
