package runner

import (
	"encoding/binary"
	"time"
)

// packetKind is a packet's first byte.
type packetKind byte

const (
	// kindOpen begins a connection, and holds its first orders. The owner
	// repeats it until it is answered.
	kindOpen packetKind = 'o'
	// kindData may hold no data: it then reports an offset and a credit.
	kindData packetKind = 'd'
	// kindPing asks for a packet in return.
	kindPing packetKind = 'p'
	// kindClose ends a connection. Its data is one of the reasons below.
	kindClose packetKind = 'c'
)

// Why a connection was closed.
const (
	closedBroken     = "broken"
	closedSuperseded = "superseded"
	closedExited     = "exited"
)

// packet is what a [Network] carries.
type packet struct {
	kind packetKind
	conn uint64
	// offset is how many bytes the sender had sent before data. One that is not
	// what the receiver has had shows that a packet was lost.
	offset uint64
	// credit is how many bytes the sender has read.
	credit uint64
	// heartbeat is how soon an owner will send again.
	heartbeat time.Duration
	// from is the sender's address.
	from string
	data []byte
}

// headerSize is the length of the fields before from, its own length included.
const headerSize = 1 + 8 + 8 + 8 + 4 + 1

func (p packet) encode() []byte {
	b := make([]byte, 0, headerSize+len(p.from)+len(p.data))
	b = append(b, byte(p.kind))
	b = binary.BigEndian.AppendUint64(b, p.conn)
	b = binary.BigEndian.AppendUint64(b, p.offset)
	b = binary.BigEndian.AppendUint64(b, p.credit)
	b = binary.BigEndian.AppendUint32(b, uint32(p.heartbeat.Milliseconds()))
	b = append(b, byte(len(p.from)))
	b = append(b, p.from...)
	return append(b, p.data...)
}

func decodePacket(b []byte) (p packet, ok bool) {
	if len(b) < headerSize {
		return p, false
	}
	dataStart := headerSize + int(b[headerSize-1])
	if len(b) < dataStart {
		return p, false
	}
	return packet{
		kind:      packetKind(b[0]),
		conn:      binary.BigEndian.Uint64(b[1:]),
		offset:    binary.BigEndian.Uint64(b[9:]),
		credit:    binary.BigEndian.Uint64(b[17:]),
		heartbeat: time.Duration(binary.BigEndian.Uint32(b[25:])) * time.Millisecond,
		from:      string(b[headerSize:dataStart]),
		data:      b[dataStart:],
	}, true
}
