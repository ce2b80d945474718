package keep

import (
	"fmt"
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/types"

	"github.com/farnode/farnode/provider/internal/logs"
)

// word fits a UID and a container's name. It has no dot and no slash.
const word = `[a-z0-9-]{1,63}`

var (
	wordPattern = regexp.MustCompile(`^` + word + `$`)
	namePattern = regexp.MustCompile(`^(` + word + `)\.(` + word + `)\.(\d{1,10})\.(\d{1,18})\.(\d{1,18})\.(log|cut|ended)$`)
)

// fileName is what the name of one of the store's files says.
type fileName struct {
	run logs.Run
	// generation is higher for each leader.
	generation int64
	// offset is the size of all the run's frames before this file.
	offset int64
	kind   fileKind
}

// fileKind is the end of a file's name.
type fileKind string

const (
	kindSegment fileKind = "log"
	// A marker is an empty file that stands for a run whose segments have all been dropped, before or after its end.
	kindCutMarker, kindEndedMarker fileKind = "cut", "ended"
)

func (n fileName) String() string {
	return fmt.Sprintf("%s.%s.%d.%d.%d.%s", n.run.Pod, n.run.Container, n.run.Restarts, n.generation, n.offset, n.kind)
}

// parseName is false for a file that is not the store's.
func parseName(text string) (fileName, bool) {
	parts := namePattern.FindStringSubmatch(text)
	if parts == nil {
		return fileName{}, false
	}
	number := func(digits string) int64 {
		n, _ := strconv.ParseInt(digits, 10, 64) // The pattern bounds it.
		return n
	}
	name := fileName{
		run:        logs.Run{Pod: types.UID(parts[1]), Container: parts[2], Restarts: int32(number(parts[3]))},
		generation: number(parts[4]), offset: number(parts[5]), kind: fileKind(parts[6]),
	}
	return name, name.String() == text
}

// checkRun refuses what would not be a plain part of a file's name. A container's name is the remote's word.
func checkRun(run logs.Run) error {
	if !wordPattern.MatchString(string(run.Pod)) || !wordPattern.MatchString(run.Container) || run.Restarts < 0 {
		return fmt.Errorf("cannot keep a log for pod UID %.80q, container %.80q and restart %d: no real container has those", run.Pod, run.Container, run.Restarts)
	}
	return nil
}
