package logs

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"
)

// Position names a line of a run's log, so that a later read can go on after it. The zero value is before the first line.
//
// A timestamp alone cannot, since timestamps repeat and go back. So it counts the lines from the first that had the
// latest timestamp so far, which rises with every line and comes out the same wherever a read began.
// Sinks only store it, as JSON or by MarshalBinary. Its times are the remote's, in nanoseconds since 1970.
type Position struct {
	// Latest is the latest timestamp up to the line.
	Latest int64 `json:"t"`
	// Lines counts from the first line that had Latest, up to this one.
	Lines int64 `json:"n"`
	// Back is how far before Latest the earliest of those lines lies.
	Back int64 `json:"b,omitempty"`
	// Sum is the line's checksum.
	Sum uint32 `json:"s"`
}

// PositionSize is the length of a Position's binary form.
const PositionSize = 28

// IsZero reports whether the position is before the first line.
func (p Position) IsZero() bool { return p.Lines == 0 }

// Compare orders two positions in one log.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Latest, other.Latest), cmp.Compare(p.Lines, other.Lines))
}

// Next returns the position of the line that follows. One with no timestamp counts as having the latest.
func (p Position) Next(line Line) Position {
	at := p.Latest
	if !line.Time.IsZero() {
		at = max(line.Time.UnixNano(), 0)
	}
	sum := crc32.ChecksumIEEE(line.Text)
	if at > p.Latest {
		return Position{Latest: at, Lines: 1, Sum: sum}
	}
	return Position{Latest: p.Latest, Lines: p.Lines + 1, Back: max(p.Back, p.Latest-at), Sum: sum}
}

// Earliest returns the time from which a read must begin to count its way to the position.
func (p Position) Earliest() time.Time { return time.Unix(0, p.Latest-p.Back) }

// AppendBinary appends PositionSize bytes. It never fails.
func (p Position) AppendBinary(data []byte) ([]byte, error) {
	return binary.Append(data, binary.BigEndian, p)
}

// MarshalBinary returns PositionSize bytes. It never fails.
func (p Position) MarshalBinary() ([]byte, error) { return p.AppendBinary(nil) }

// UnmarshalBinary reads what MarshalBinary returned.
func (p *Position) UnmarshalBinary(data []byte) error {
	if len(data) != PositionSize {
		return errors.New("a stored position in a log has the wrong length")
	}
	_, err := binary.Decode(data, binary.BigEndian, p)
	return err
}
