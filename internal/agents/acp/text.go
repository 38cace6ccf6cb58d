package acp

import (
	"bytes"
	"encoding/json"
)

// maxPiece bounds a line that is tried as a piece of text. Any other is decoded a second time.
const maxPiece = 1 << 10

// pieces decodes the notifications that stream a reply or a thought, which are nearly all
// that an agent sends. It reads the envelope and the update in one pass, and keeps its
// decoder, so a piece takes half the time and a third of the memory that it would as a request.
type pieces struct {
	line    bytes.Reader
	decoder *json.Decoder
	message pieceMessage
}

type pieceMessage struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Params  notification    `json:"params"`
}

// decode reports whether the line is a piece of text.
func (p *pieces) decode(line []byte) (notification, bool) {
	if len(line) > maxPiece {
		return notification{}, false
	}
	if p.decoder == nil {
		p.decoder = json.NewDecoder(&p.line)
	}
	p.line.Reset(line)
	p.message = pieceMessage{}
	m := &p.message
	end := p.decoder.InputOffset() + int64(len(line))
	if p.decoder.Decode(m) != nil || p.decoder.InputOffset() != end {
		p.decoder = nil // it would keep its error, or the rest of the line
		return notification{}, false
	}
	kind := m.Params.Update.SessionUpdate
	isText := kind == "agent_message_chunk" || kind == "agent_thought_chunk"
	return m.Params, isText && m.Version == "2.0" && m.Method == "session/update" && m.ID == nil
}

// takePiece runs on the reader.
func (a *agent) takePiece(line []byte) bool {
	if a.config.receive != nil {
		return false
	}
	piece, ok := a.pieces.decode(line)
	if ok {
		a.apply(piece, nil)
	}
	return ok
}
