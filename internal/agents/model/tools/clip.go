package tools

import "fmt"

// clip keeps the start and the end of a long output.
type clip struct {
	head, tail []byte
	total      int
}

func (c *clip) add(text string) {
	n := min(maxOutput/2-len(c.head), len(text))
	c.head = append(c.head, text[:n]...)
	c.tail = append(c.tail, text[n:]...)
	c.total = c.total + len(text)
	c.tail = c.tail[max(len(c.tail)-maxOutput/2, 0):]
}

func (c *clip) String() string {
	if c.total <= maxOutput {
		return string(c.head) + string(c.tail)
	}
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", c.head, c.total-maxOutput, c.tail)
}
