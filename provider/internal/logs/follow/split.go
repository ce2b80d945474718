package follow

import (
	"bytes"
	"math"
	"time"

	"github.com/farnode/farnode/provider/internal/logs"
)

const (
	// maxStamp is the length of a kubelet's timestamp with a zone, and its space.
	maxStamp = len("2006-01-02T15:04:05.000000000+07:00 ")
	// lastSecond is where nanoseconds since 1970 no longer fit 64 bits.
	lastSecond = math.MaxInt64/int64(time.Second) - 1
)

// splitter turns a kubelet's stream into lines. They come out the same however the stream is cut into chunks.
type splitter struct {
	// pending is a line that has not ended yet.
	pending []byte
	// continued is the time of pending if that is the rest of a line that was too long, and so has no timestamp.
	continued *time.Time
}

// split appends the lines that a chunk ends. They may point into it. One that has no timestamp has the zero time.
func (s *splitter) split(chunk []byte, lines []logs.Line) []logs.Line {
	for raw := range bytes.Lines(chunk) {
		isWhole := raw[len(raw)-1] == '\n'
		if len(s.pending) > 0 || !isWhole {
			raw = append(s.pending, raw...)
		}
		line := s.parse(raw)
		for len(line.Text) > logs.MaxLine {
			lines = append(lines, logs.Line{Time: line.Time, Text: line.Text[:logs.MaxLine]})
			line.Text = bytes.Clone(line.Text[logs.MaxLine:])
			raw, s.continued = line.Text, new(line.Time)
		}
		if isWhole {
			lines = append(lines, line)
			s.pending, s.continued = nil, nil
		} else {
			s.pending = raw
		}
	}
	return lines
}

// rest returns the line that has not ended. Its text is empty if there is none.
func (s *splitter) rest() logs.Line { return s.parse(s.pending) }

func (s *splitter) parse(raw []byte) logs.Line {
	if s.continued != nil {
		return logs.Line{Time: *s.continued, Text: raw}
	}
	return parseLine(raw)
}

func parseLine(raw []byte) logs.Line {
	space := bytes.IndexByte(raw[:min(len(raw), maxStamp)], ' ')
	var at time.Time
	if space < 0 || at.UnmarshalText(raw[:space]) != nil || at.Unix() <= 0 || at.Unix() > lastSecond {
		return logs.Line{Text: raw}
	}
	return logs.Line{Time: at, Text: raw[space+1:]}
}
