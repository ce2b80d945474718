package keep

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/farnode/farnode/provider/internal/logs"
)

// A frame is a checksum, the size of its records, flags and a position, and then the records.
// A record is a time, its zone in minutes east of UTC, the size of the text, and the text. Numbers are big-endian.
const (
	sizeAt, flagsAt, positionAt = 4, 8, 9
	frameHeader                 = positionAt + logs.PositionSize

	zoneAt, textSizeAt = 8, 10
	recordHeader       = 12

	// maxText is where containerd splits a long line. A kubelet's --tail counts those pieces, and so ours does too.
	maxText = 16 << 10
	// maxFrame bounds the memory of a writer and a reader.
	maxFrame = 128 << 10
)

type flags byte

const (
	// flagCut says that the log's beginning was not read. A reader of a tail learns that only with its last lines.
	flagCut flags = 1 << iota
	// flagGap and flagLost say why lines are missing just before the frame.
	flagGap
	flagLost
	// flagCommit is on a batch's last frame. Only that has a position.
	flagCommit
	flagEnd

	flagsMissing = flagCut | flagGap | flagLost
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("a frame is torn or damaged")
)

type frame []byte

func (f frame) flags() flags { return flags(f[flagsAt]) }

func (f frame) position() (p logs.Position) {
	_ = p.UnmarshalBinary(f[positionAt:frameHeader]) // The length is right.
	return p
}

func (f frame) withRecord(at time.Time, text []byte) frame {
	_, zone := at.Zone()
	f = binary.BigEndian.AppendUint64(f, uint64(at.UnixNano()))
	f = binary.BigEndian.AppendUint16(f, uint16(zone/60))
	f = binary.BigEndian.AppendUint16(f, uint16(len(text)))
	return append(f, text...)
}

// seal fills in the header.
func (f frame) seal(with flags, position logs.Position) frame {
	binary.BigEndian.PutUint32(f[sizeAt:], uint32(len(f)-frameHeader))
	f[flagsAt] = byte(with)
	_, _ = position.AppendBinary(f[:positionAt]) // It never fails.
	binary.BigEndian.PutUint32(f, crc32.Checksum(f[sizeAt:], castagnoli))
	return f
}

// records yields the lines, each of which is a whole line or a piece of a long one.
func (f frame) records() iter.Seq[logs.Line] {
	return func(yield func(logs.Line) bool) {
		for rest := f[frameHeader:]; len(rest) >= recordHeader; {
			zone := time.FixedZone("", int(int16(binary.BigEndian.Uint16(rest[zoneAt:])))*60)
			at := time.Unix(0, int64(binary.BigEndian.Uint64(rest))).In(zone)
			end := min(recordHeader+int(binary.BigEndian.Uint16(rest[textSizeAt:])), len(rest))
			if !yield(logs.Line{Time: at, Text: rest[recordHeader:end]}) {
				return
			}
			rest = rest[end:]
		}
	}
}

// framesOf yields a batch in frames that hold one record, or else at most size bytes. Each reuses buffer, which has room for maxFrame.
func framesOf(batch logs.Batch, size int, buffer []byte) iter.Seq[frame] {
	return func(yield func(frame) bool) {
		f, with := frame(buffer[:frameHeader]), flagIf(batch.Cut, flagCut)|flagIf(batch.Gap, flagGap)
		for _, line := range batch.Lines {
			for text := line.Text; len(text) > 0; {
				piece := firstPiece(text)
				if len(f) > frameHeader && len(f)+recordHeader+len(piece) > size {
					if !yield(f.seal(with, logs.Position{})) {
						return
					}
					f, with = f[:frameHeader], 0
				}
				f, text = f.withRecord(line.Time, piece), text[len(piece):]
			}
		}
		yield(f.seal(with|flagCommit|flagIf(batch.End, flagEnd), batch.Position))
	}
}

func firstPiece(text []byte) []byte {
	if len(text) <= maxText || string(text[maxText:]) == "\n" {
		return text
	}
	return text[:maxText]
}

func flagIf(condition bool, flag flags) flags {
	if condition {
		return flag
	}
	return 0
}

// readFrame reads the next frame into the room of the last. At a clean end its error is io.EOF.
func readFrame(r io.Reader, last frame) (frame, error) {
	f := slices.Grow(last[:0], frameHeader)[:frameHeader]
	if _, err := io.ReadFull(r, f); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(f[sizeAt:])
	if size > maxFrame {
		return nil, errDamaged
	}
	f = slices.Grow(f, int(size))[:frameHeader+size]
	if _, err := io.ReadFull(r, f[frameHeader:]); errors.Is(err, io.EOF) {
		return nil, errDamaged
	} else if err != nil {
		return nil, err
	}
	if binary.BigEndian.Uint32(f) != crc32.Checksum(f[sizeAt:], castagnoli) {
		return nil, errDamaged
	}
	return f, nil
}

// endsFrames tells the end of what can be read in a file from a disk that fails.
func endsFrames(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, errDamaged)
}
