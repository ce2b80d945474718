package export

import (
	"bytes"
	"compress/gzip"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/farnode/farnode/provider/internal/logs"
)

func TestTheFirstFormatOfPositionsStillOpens(t *testing.T) {
	var data bytes.Buffer
	zipper := gzip.NewWriter(&data)
	_, _ = zipper.Write([]byte(`{"u":[{"c":"init","e":true},{"c":"main","r":1,"p":{"t":5,"n":2,"b":3,"s":4}}]}`))
	_ = zipper.Close()
	want := positions{"u": {{Container: "init", Ended: true}, {Container: "main", Restarts: 1, Position: logs.Position{Latest: 5, Lines: 2, Back: 3, Sum: 4}}}}
	if got, err := decodePositions(data.Bytes()); err != nil || !reflect.DeepEqual(got, want) || positionsKey != "v1.json.gz" {
		t.Errorf("got %v and %v from the key %s", got, err, positionsKey)
	}
}

func TestThePositionsOfTenThousandPodsFitAndMoreAreLeftOut(t *testing.T) {
	all := positions{}
	for range 10_000 {
		at := logs.Position{Latest: lineTime.Add(rand.N(24 * time.Hour)).UnixNano(), Lines: 1, Sum: rand.Uint32()}
		all[uuid.NewUUID()] = []storedRun{{Container: "init", Ended: true}, {Container: "main", Position: at}}
	}
	data, leftOut := all.encode(maxPositionsSize)
	t.Logf("%d KiB", len(data)>>10)
	if leftOut > 0 || len(data) > maxPositionsSize/2 {
		t.Errorf("they take %d bytes, without %d pods", len(data), leftOut)
	}
	limit := len(data) / 10
	data, leftOut = all.encode(limit)
	kept, err := decodePositions(data)
	if err != nil || len(data) > limit || len(kept) < 500 || len(kept)+leftOut != 10_000 {
		t.Errorf("%d pods in %d bytes of %d, and %d left out: %v", len(kept), len(data), limit, leftOut, err)
	}
}

func TestPositionsAreDueByTheirChangesAndTheirSize(t *testing.T) {
	for _, c := range []struct {
		changes      uint64
		age          time.Duration
		size         int
		failed, want bool
	}{
		{0, time.Hour, 100, false, false},
		{1, time.Second, 100, false, false},
		{1, saveInterval, 100, false, true},
		{manyLines, time.Second, 100, false, true},
		{manyLines, time.Second, 100, true, false},
		{manyLines, 9 * time.Second, 320 << 10, false, false},
		{1, 10 * time.Second, 320 << 10, true, true},
	} {
		if isDue(c.changes, c.age, c.size, c.failed) != c.want {
			t.Errorf("%+v", c)
		}
	}
}
