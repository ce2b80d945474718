package logs

import (
	"testing"
	"time"
)

func TestAPositionRisesWithEachLineAndIsTheSameWhereverAReadBegan(t *testing.T) {
	var fromStart, fromThird Position
	for i, at := range []int64{10, 10, 30, 20, 30, 25} {
		line, before := Line{Time: time.Unix(at, 0), Text: []byte("same\n")}, fromStart
		if fromStart = fromStart.Next(line); fromStart.Compare(before) <= 0 {
			t.Errorf("line %d: %v does not follow %v", i, fromStart, before)
		}
		if i >= 2 {
			fromThird = fromThird.Next(line)
		}
	}
	if fromStart != fromThird || fromStart.Earliest().Unix() != 20 {
		t.Errorf("got %v and %v", fromStart, fromThird)
	}
}

func TestAPositionIsStoredInAFixedForm(t *testing.T) {
	const stored = "\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x03\x00\x00\x00\x04"
	var p Position
	if err := p.UnmarshalBinary([]byte(stored)); err != nil || p != (Position{Latest: 1, Lines: 2, Back: 3, Sum: 4}) {
		t.Errorf("got %v and %v", p, err)
	}
	if data, _ := p.MarshalBinary(); string(data) != stored {
		t.Errorf("got %q", data)
	}
	if p.UnmarshalBinary([]byte(stored[1:])) == nil {
		t.Error("a short one is accepted")
	}
}
