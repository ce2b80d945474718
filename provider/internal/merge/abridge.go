package merge

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
)

// These start with a character for private use, so that no text of a user's is taken for one.
const (
	// A stub stands for a part that was left out. Each of these prefixes is followed by the part's digest.
	textStub = "\uE000t"
	listStub = "\uE000l"
	// objectStub is the field that holds the digest in the stub of an object.
	objectStub = "\uE000o"
	// runsMark heads a long list, or is the only field of a large object, that has been split into runs.
	runsMark = "\uE000r"
)

const (
	// stubSize is about what a stub takes as JSON.
	stubSize = 24
	// maxWidth is how many items or fields a value may have before it is split into runs.
	maxWidth = 64
	// runLength is the average length of a run.
	runLength = 16
)

// Abridge returns a JSON value cut down to about size bytes. Its largest parts become stubs that hold their digests,
// and its small parts stay. Restore undoes that.
func Abridge(value any, size int) any { return abridge(split(value), size) }

func abridge(value any, size int) any {
	if len(jsonText(value)) <= max(size, stubSize) {
		return value
	}
	children := childrenOf(value)
	if len(children) == 0 {
		return stubOf(value)
	}
	frame := mapChildren(value, func(any) any { return 0 })
	share := fairShare(children, size-len(jsonText(frame)))
	if share < stubSize {
		return stubOf(value)
	}
	return mapChildren(value, func(child any) any { return abridge(child, share) })
}

// fairShare returns the most that each of values may take, if what the small ones leave of size goes to the large ones.
func fairShare(values []any, size int) int {
	sizes := make([]int, len(values))
	for i, value := range values {
		sizes[i] = len(jsonText(value))
	}
	slices.Sort(sizes)
	for i, needed := range sizes {
		if share := size / (len(sizes) - i); needed > share {
			return share
		}
		size -= needed
	}
	return sizes[len(sizes)-1]
}

// stubOf keeps the name of an object, so that Graft can still tell which item of a list it is.
func stubOf(value any) any {
	switch value := value.(type) {
	case object:
		stub := object{objectStub: digestOf(value)}
		for _, field := range nameFields {
			if name, ok := value[field].(string); ok {
				stub[field] = name
			}
		}
		return stub
	case []any:
		return listStub + digestOf(value)
	case string:
		return textStub + digestOf(value)
	default:
		return value
	}
}

// Restore fills in the stubs of an abridged value with the parts of sources that have their digests, wherever those lie.
// A part that no source has comes back empty. complete is false if one of them was a list or an object, since what
// that held is then unknown.
func Restore(abridged any, sources ...any) (value any, complete bool) {
	r := restorer{parts: map[string]any{}}
	for _, source := range sources {
		r.learn(split(source))
	}
	value = join(r.fill(abridged))
	return value, !r.incomplete
}

type restorer struct {
	// parts are by their digests.
	parts      map[string]any
	incomplete bool
}

func (r *restorer) learn(value any) {
	r.parts[digestOf(value)] = value
	for _, child := range childrenOf(value) {
		r.learn(child)
	}
}

func (r *restorer) fill(value any) any {
	digest, empty, isStub := readStub(value)
	if !isStub {
		return mapChildren(value, r.fill)
	}
	if part, found := r.parts[digest]; found {
		return part
	}
	if _, isText := empty.(string); !isText {
		r.incomplete = true
	}
	return empty
}

// readStub returns the digest in a stub, and what to put in its place if no part has that.
func readStub(value any) (digest string, empty any, isStub bool) {
	switch value := value.(type) {
	case object:
		if digest, isStub = value[objectStub].(string); isStub {
			name := maps.Clone(value)
			delete(name, objectStub)
			return digest, name, true
		}
	case string:
		if digest, isStub = strings.CutPrefix(value, textStub); isStub {
			return digest, "", true
		}
		if digest, isStub = strings.CutPrefix(value, listStub); isStub {
			return digest, []any(nil), true
		}
	}
	return "", nil, false
}

// split breaks each long list and large object into runs, so that a change to one item leaves the digests of most others usable.
func split(value any) any {
	value = mapChildren(value, split)
	switch value := value.(type) {
	case []any:
		if len(value) > maxWidth {
			runs := []any{runsMark}
			for _, run := range runsOf(value) {
				runs = append(runs, run)
			}
			return runs
		}
	case object:
		if len(value) > maxWidth {
			var runs []any
			for _, names := range runsOf(slices.Sorted(maps.Keys(value))) {
				run := object{}
				for _, name := range names {
					run[name] = value[name]
				}
				runs = append(runs, run)
			}
			return object{runsMark: runs}
		}
	}
	return value
}

// runsOf lets the items themselves say where a run ends, so that an insertion moves no other run's bounds.
func runsOf[T any](items []T) (runs [][]T) {
	start := 0
	for i, item := range items {
		if endsRun := sumOf(item)[0]%runLength == 0; endsRun || i == len(items)-1 {
			runs = append(runs, items[start:i+1])
			start = i + 1
		}
	}
	return runs
}

// join undoes split. The result shares no list or object with its argument.
func join(value any) any {
	value = mapChildren(value, join)
	switch value := value.(type) {
	case []any:
		if len(value) > 0 && value[0] == runsMark {
			items := []any{}
			for _, run := range value[1:] {
				items = append(items, childrenOf(run)...)
			}
			return items
		}
	case object:
		if runs, isSplit := value[runsMark]; isSplit {
			fields := object{}
			for _, run := range childrenOf(runs) {
				some, _ := run.(object)
				maps.Copy(fields, some)
			}
			return fields
		}
	}
	return value
}

func childrenOf(value any) []any {
	if fields, isObject := value.(object); isObject {
		return slices.Collect(maps.Values(fields))
	}
	items, _ := value.([]any)
	return items
}

// mapChildren returns a new list or object with what change makes of each child, and any other value as it is.
func mapChildren(value any, change func(any) any) any {
	switch value := value.(type) {
	case object:
		fields := make(object, len(value))
		for name, field := range value {
			fields[name] = change(field)
		}
		return fields
	case []any:
		items := slices.Clone(value)
		for i, item := range items {
			items[i] = change(item)
		}
		return items
	default:
		return value
	}
}

func sumOf(value any) [sha256.Size]byte { return sha256.Sum256([]byte(jsonText(value))) }

func digestOf(value any) string {
	sum := sumOf(value)
	return base64.RawStdEncoding.EncodeToString(sum[:9])
}
