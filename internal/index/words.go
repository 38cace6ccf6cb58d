package index

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Words are found here and not by FTS5, whose tokenizers know neither identifiers nor
// scripts without spaces. It is given only terms with spaces between them, in text and
// in queries alike, so nothing that anyone types can be its syntax.
const (
	// maxWordBytes is how much of a word counts.
	maxWordBytes = 128
	// An identifier is found by up to maxJoined of its parts in a row. A word with more
	// than maxParts is a hash or the like, and is found only whole.
	maxJoined = 6
	maxParts  = 12
)

// token is a term, and where in the text it is from.
type token struct {
	term       string
	start, end int
}

// text is a text and its tokens: each word in order, and then the parts of its identifiers.
type text struct {
	source string
	tokens []token
}

func parseText(source string) text {
	source = norm.NFC.String(source)
	words := splitWords(source)
	tokens := words
	for i, word := range words {
		parts := splitIdentifier(source, word)
		if len(parts) < 2 || len(parts) > maxParts {
			continue
		}
		// With its neighbours, so that "handler.go" is a phrase of "userHandler.go".
		tokens = append(tokens, words[max(i-1, 0):i]...)
		tokens = append(tokens, parts...)
		tokens = append(tokens, words[i+1:min(i+2, len(words))]...)
		tokens = appendJoined(tokens, parts)
	}
	return text{source, tokens}
}

// appendJoined adds each run of parts as one term, so that "retryafter" is found in any case.
func appendJoined(tokens, parts []token) []token {
	for first, joined := range parts {
		for last := first + 1; last < min(first+maxJoined, len(parts)); last++ {
			joined.term += parts[last].term
			joined.end = parts[last].end
			if last-first+1 < len(parts) {
				tokens = append(tokens, joined)
			}
		}
	}
	return tokens
}

// splitWords takes each character of a script without spaces, and each emoji, for a word.
func splitWords(source string) []token {
	var words []token
	start := -1
	alone := false
	finish := func(end int) {
		if start < 0 {
			return
		}
		if term := foldWord(source[start:end]); term != "" {
			words = append(words, token{term, start, end})
		}
		start = -1
	}
	for i, r := range source {
		switch {
		case isMark(r): // it belongs to the character before
		case standsAlone(r):
			finish(i)
			start = i
			alone = true
		case !isWordRune(r):
			finish(i)
		case start < 0 || alone:
			finish(i)
			start = i
			alone = false
		}
	}
	finish(len(source))
	return words
}

// isMark includes the voicing marks of half-width kana, which Unicode counts as letters.
func isMark(r rune) bool {
	return r >= utf8.RuneSelf && (unicode.IsMark(r) || r == 'ﾞ' || r == 'ﾟ')
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

func standsAlone(r rune) bool {
	const firstThai = 0x0e00
	if r < firstThai {
		return false
	}
	// The marks that lengthen a vowel belong to no one script.
	return r == 'ー' || r == 'ｰ' || isSymbol(r) || isWordRune(r) && unicode.In(r,
		unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// isSymbol is true of emoji and their like, but not of the lines that tables are drawn with.
func isSymbol(r rune) bool {
	return r >= '☀' && r != utf8.RuneError && unicode.Is(unicode.So, r)
}

// splitIdentifier cuts parseHTTPHeader2 into parse, HTTP, Header and 2. It returns
// nothing for a word of one part.
func splitIdentifier(source string, word token) []token {
	if word.end-word.start > maxWordBytes {
		return nil
	}
	var parts []token
	start := word.start
	cut := func(end int) {
		if term := foldWord(source[start:end]); term != "" {
			parts = append(parts, token{term, start, end})
		}
		start = end
	}
	var previous rune
	for offset, r := range source[word.start:word.end] {
		i := word.start + offset
		next, _ := utf8.DecodeRuneInString(source[i+utf8.RuneLen(r) : word.end])
		beginsPart := unicode.IsUpper(r) && (unicode.IsLower(previous) || unicode.IsLower(next))
		if offset > 0 && (beginsPart || unicode.IsDigit(r) != unicode.IsDigit(previous)) {
			cut(i)
		}
		previous = r
	}
	if len(parts) > 0 {
		cut(word.end)
	}
	return parts
}

// plainLetters spells the letters that have no decomposition as people type them without the key.
var plainLetters = map[rune]string{
	'ß': "ss", 'æ': "ae", 'œ': "oe", 'ø': "o", 'ł': "l", 'đ': "d", 'ð': "d", 'þ': "th", 'ħ': "h", 'ı': "i", 'ς': "σ",
}

// foldWord removes case, accents and differences of width. What is left has no ASCII
// but lower-case letters and digits.
func foldWord(word string) string {
	if !strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(word[:min(len(word), maxWordBytes)])
	}
	var b strings.Builder
	for _, r := range norm.NFKD.String(word) {
		if b.Len() >= maxWordBytes {
			break
		}
		r = unicode.ToLower(r)
		if plain, ok := plainLetters[r]; ok {
			b.WriteString(plain)
		} else if isWordRune(r) || isSymbol(r) || isSpelling(r) {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// isSpelling tells the marks that are vowels or consonants, in the scripts of South and
// East Asia, from accents.
func isSpelling(r rune) bool {
	const firstDevanagari, lastKhmer, voiced, semiVoiced = 0x0900, 0x17ff, 0x3099, 0x309a
	return unicode.IsMark(r) && (r >= firstDevanagari && r <= lastKhmer || r == voiced || r == semiVoiced)
}
