package agents

import "io"

// Pacer is a [Host] that spares a driver from waking for each piece of a trickle of text.
type Pacer interface {
	// Rest is for a driver that has handled the bytes that it last read. While text
	// trickles it returns a function that waits until more is due to be sent, and otherwise nil.
	Rest(read int) (wait func())
}

// Paced reads an agent's output, and rests before each read if the host is a [Pacer].
// So what piles up in the pipe meanwhile is read for the price of one piece.
func Paced(output io.Reader, host Host) io.Reader {
	pacer, ok := host.(Pacer)
	if !ok {
		return output
	}
	return &paced{output: output, pacer: pacer}
}

type paced struct {
	output io.Reader
	pacer  Pacer
	read   int
}

func (p *paced) Read(data []byte) (n int, err error) {
	wait := p.pacer.Rest(p.read)
	if pipe, ok := p.output.(interface{ Unwatched(wait func()) }); ok && wait != nil {
		pipe.Unwatched(wait)
	} else if wait != nil {
		wait()
	}
	p.read, err = p.output.Read(data)
	return p.read, err
}
