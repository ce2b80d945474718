package tunnel

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A frame is a header of its type (1 byte), its stream (8) and a size (4), all big-endian.
// For frameOpen and frameData, that many bytes follow.
type frame struct {
	kind   frameKind
	stream uint64
	size   int
}

type frameKind byte

const (
	// frameOpen starts a stream, and says what it is for. Data may follow at once, so that it costs no round trip.
	frameOpen frameKind = iota + 1
	frameData
	// frameCredit lets the other end send size more bytes.
	frameCredit
	// frameYield gives size bytes of credit back, unused.
	frameYield
	// frameEnd says that no more data follows in this direction.
	frameEnd
	// frameReset aborts a stream.
	frameReset
	// framePing only shows that the sender is alive.
	framePing
)

const (
	headerSize = 13
	// maxPayload keeps a frame within one message of the port-forward.
	maxPayload = 32<<10 - headerSize
)

// errProtocol ends a session whose other end has broken the rules.
var errProtocol = errors.New("the other end of the tunnel broke its protocol")

func protocolError(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errProtocol, fmt.Sprintf(format, args...))
}

func (f frame) appendTo(buffer []byte) []byte {
	buffer = append(buffer, byte(f.kind))
	buffer = binary.BigEndian.AppendUint64(buffer, f.stream)
	return binary.BigEndian.AppendUint32(buffer, uint32(f.size))
}

// readFrame returns the next frame. Its payload lies in buffer, which must hold maxPayload bytes.
func readFrame(from io.Reader, buffer []byte) (f frame, payload []byte, err error) {
	if _, err := io.ReadFull(from, buffer[:headerSize]); err != nil {
		return f, nil, err
	}
	f.kind, f.stream = frameKind(buffer[0]), binary.BigEndian.Uint64(buffer[1:])
	size, limit := binary.BigEndian.Uint32(buffer[9:]), uint32(0)
	switch f.kind {
	case frameOpen, frameData:
		limit = maxPayload
	case frameCredit, frameYield:
		limit = maxWindow
	case frameEnd, frameReset, framePing:
	default:
		return f, nil, protocolError("it sent a frame of unknown type %d", f.kind)
	}
	if size > limit {
		return f, nil, protocolError("it sent a frame of size %d, and the limit is %d", size, limit)
	}
	f.size = int(size)
	if f.kind == frameOpen || f.kind == frameData {
		payload = buffer[:size]
		_, err = io.ReadFull(from, payload)
	}
	return f, payload, err
}
