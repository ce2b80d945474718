package export

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/farnode/farnode/provider/internal/logs"
)

// recordOverhead is more than a record takes beside its text, in the queue and in a request.
const recordOverhead = 48

// gap is why lines are missing where a record marks it. It is the value of that record's gapAttribute.
type gap uint8

const (
	noGap gap = iota
	gapOnRemote
	gapAtReceiver
)

const gapOnRemoteText = "farnode: lines may be missing here, as the remote no longer has them"

// record is a line without its newline, or the mark of a gap.
type record struct {
	text string
	// time is in nanoseconds since 1970.
	time int64
	gap  gap
}

// part is consecutive records of one run.
type part struct {
	source  source
	records []record
}

// request is what is sent at once.
type request []part

func sizeOf(batch logs.Batch) (size int) {
	if batch.Gap {
		size = len(gapOnRemoteText) + recordOverhead
	}
	for _, line := range batch.Lines {
		size += len(line.Text) + recordOverhead
	}
	return size
}

// partOf copies a batch, with all its text in one allocation.
func partOf(batch logs.Batch) part {
	records := make([]record, 0, len(batch.Lines)+1)
	if batch.Gap {
		records = append(records, record{gapOnRemoteText, timeOfGap(batch).UnixNano(), gapOnRemote})
	}
	var text strings.Builder
	text.Grow(max(sizeOf(batch)-len(batch.Lines)*recordOverhead, 0))
	for _, line := range batch.Lines {
		start := text.Len()
		text.Write(bytes.TrimSuffix(line.Text, []byte("\n")))
		records = append(records, record{text: text.String()[start:], time: line.Time.UnixNano()})
	}
	return part{sourceOf(batch), records}
}

// timeOfGap has the mark sort just before the line that follows it.
func timeOfGap(batch logs.Batch) time.Time {
	if len(batch.Lines) == 0 {
		return time.Now()
	}
	return batch.Lines[0].Time.Add(-time.Nanosecond)
}

func (p part) size() int {
	size := p.source.size()
	for _, r := range p.records {
		size += len(r.text) + recordOverhead
	}
	return size
}

func (r request) size() (size int) {
	for _, p := range r {
		size += p.size()
	}
	return size
}

func (r request) records() (count int) {
	for _, p := range r {
		count += len(p.records)
	}
	return count
}

// withoutEmptyParts leaves out the runs that have only ended.
func (r request) withoutEmptyParts() request {
	return slices.DeleteFunc(r, func(p part) bool { return len(p.records) == 0 })
}

// halves splits a request between its runs, or else between the records of its one run, or else within its one record.
func (r request) halves() []request {
	if len(r) > 1 {
		return []request{r[:len(r)/2], r[len(r)/2:]}
	}
	source, records := r[0].source, r[0].records
	if len(records) == 1 {
		first, second := records[0], records[0]
		at := runeStartNear(first.text, len(first.text)/2)
		first.text, second.text = first.text[:at], first.text[at:]
		records = []record{first, second}
	}
	return []request{{{source, records[:len(records)/2]}}, {{source, records[len(records)/2:]}}}
}

func runeStartNear(text string, at int) int {
	for i := at; i > max(at-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) {
			return i
		}
	}
	return at
}
