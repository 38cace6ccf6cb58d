package printed

import (
	"strconv"
	"strings"
)

// Colour is one of the few that a surface can make readable in its own theme. The default is empty.
type Colour string

// colours is in a terminal's order, where the bits of an index are red, green and blue.
// Black and white are the default, since either would vanish on some background.
var colours = [8]Colour{"", "red", "green", "yellow", "blue", "magenta", "cyan", ""}

// Style is how a run of output looks.
type Style struct {
	Colour, Background             Colour
	Bold, Faint, Italic, Underline bool
}

// with applies the parameters of a sequence that selects graphic rendition.
func (s Style) with(parameters string) Style {
	fields := strings.Split(parameters, ";")
	for len(fields) > 0 {
		head, arguments, joined := strings.Cut(fields[0], ":")
		fields = fields[1:]
		code, err := strconv.Atoi(head)
		if err != nil && head != "" {
			return s // it is a terminal's private sequence
		}
		if code != 38 && code != 48 && code != 58 {
			s.apply(code)
			continue
		}
		var colour Colour
		if joined {
			colour, _ = extended(strings.Split(strings.Replace(arguments, "::", ":", 1), ":"))
		} else {
			colour, fields = extended(fields)
		}
		switch code {
		case 38:
			s.Colour = colour
		case 48:
			s.Background = colour
		}
	}
	return s
}

func (s *Style) apply(code int) {
	switch {
	case code == 0:
		*s = Style{}
	case code == 1:
		s.Bold = true
	case code == 2:
		s.Faint = true
	case code == 22:
		s.Bold = false
		s.Faint = false
	case code == 3 || code == 23:
		s.Italic = code == 3
	case code == 4 || code == 24:
		s.Underline = code == 4
	case code == 39:
		s.Colour = ""
	case code == 49:
		s.Background = ""
	case code == 90:
		s.Colour = "grey"
	case code%10 > 7:
	case code/10 == 3 || code/10 == 9:
		s.Colour = colours[code%10]
	case code/10 == 4 || code/10 == 10:
		s.Background = colours[code%10]
	}
}

// extended reads "5;INDEX" or "2;RED;GREEN;BLUE", and returns the fields after it.
func extended(fields []string) (Colour, []string) {
	number := func(i int) int {
		n, _ := strconv.ParseUint(fields[i], 10, 8) // nonsense is black
		return int(n)
	}
	switch {
	case len(fields) >= 2 && fields[0] == "5":
		return indexed(number(1)), fields[2:]
	case len(fields) >= 4 && fields[0] == "2":
		return nearest(number(1), number(2), number(3)), fields[4:]
	}
	return "", nil
}

// indexed reads the palette of 256: sixteen named colours, a cube with sides of six, and greys.
func indexed(index int) Colour {
	if index < 16 {
		return colours[index%8]
	}
	if index >= 232 {
		return "grey"
	}
	cube := index - 16
	return nearest(cube/36, cube/6%6, cube%6)
}

// nearest keeps the channels that are in the upper half of the three's range.
func nearest(red, green, blue int) Colour {
	middle := (max(red, green, blue) + min(red, green, blue)) / 2
	index := 0
	for bit, channel := range []int{red, green, blue} {
		if channel > middle {
			index |= 1 << bit
		}
	}
	return colours[index]
}
