package commands

import (
	"regexp"
	"strings"
)

// option takes an option off the arguments, and returns its value. A phone makes
// one long dash of two short ones, so any dashes will do.
func (c *call) option(name string) (value string, given bool) {
	return c.take(`[-–—]+` + name + `(?:=|\s+)(\S+)`)
}

// flag is option for one that has no value.
func (c *call) flag(name string) bool {
	_, given := c.take(`[-–—]+(` + name + `)`)
	return given
}

// word is flag for a command that takes no free text, and so needs no dashes.
func (c *call) word(name string) bool {
	_, given := c.take(`[-–—]*(` + name + `)`)
	return given
}

func (c *call) take(pattern string) (value string, given bool) {
	at := regexp.MustCompile(`(?i)(?:^|\s)` + pattern + `(?:\s|$)`).FindStringSubmatchIndex(c.args)
	if at == nil {
		return "", false
	}
	value = c.args[at[2]:at[3]]
	c.args = strings.TrimSpace(c.args[:at[0]] + " " + c.args[at[1]:])
	return value, true
}
