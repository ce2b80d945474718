package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Check reports bad YAML, or ErrTooLarge, in a file that another library is to read. Its errors quote nothing of the file.
func Check(data []byte) error {
	_, err := read(data, &expansion{})
	return err
}

// read returns the root of each document of a file.
func read(data []byte, aliases *expansion) ([]*yaml.Node, error) {
	text, err := toUTF8(data)
	if err != nil {
		return nil, err
	}
	return parse(withYAMLEscapes(text), aliases)
}

// toUTF8 decodes a file as kubectl does. Files that were joined can also have a byte order mark before each document.
func toUTF8(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n")), err
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// withYAMLEscapes spells the strings of a JSON file anew, since the YAML parser knows neither \/ nor surrogate pairs.
func withYAMLEscapes(text []byte) []byte {
	if !bytes.ContainsRune(text, '\\') || !json.Valid(text) {
		return text
	}
	return jsonString.ReplaceAllFunc(text, func(quoted []byte) []byte {
		var value string
		_ = json.Unmarshal(quoted, &value) // The whole file is valid.
		return strconv.AppendQuote(nil, value)
	})
}

// parse returns the root of each document that holds something. It expands no alias, but counts what that would take.
func parse(text []byte, aliases *expansion) ([]*yaml.Node, error) {
	roots, syntaxErr := parseStream(text)
	// The size goes first, because a library that reads only the first document never meets a later mistake.
	for _, root := range roots {
		if err := aliases.count(root); err != nil {
			return nil, err
		}
	}
	if syntaxErr != nil {
		return nil, explainSyntax(text, syntaxErr)
	}
	return slices.DeleteFunc(roots, func(root *yaml.Node) bool { return root.Tag == nullTag }), nil
}

// parseStream returns the documents up to the first error.
func parseStream(text []byte) (roots []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return roots, err
		}
		roots = append(roots, document.Content[0])
	}
}

const (
	quoteHint    = "put a value that starts with * or & in quotes"
	encodingHint = "save the file as UTF-8"
)

// hints give the usual cause of some of the parser's complaints.
var hints = []struct{ complaint, hint string }{
	{"cannot start any token", "look for a tab, or an unquoted `, @ or %"},
	{"unknown anchor", quoteHint},
	{"alphabetic or numeric character", quoteHint},
	{"could not find expected ':'", "look for a long line that was wrapped, or a no-break space"},
	{"mapping values are not allowed", "look here and just above for a wrong indent, a no-break space, or a colon in an unquoted value"},
	{"unknown escape character", "put a value with a backslash in single quotes"},
	{"control characters", encodingHint},
	{"UTF-8", encodingHint},
}

// misplacedLine matches the complaints that come with the line of an earlier value, or the one before the enclosing block.
var misplacedLine = regexp.MustCompile(`^line \d+: (did not find expected|found a tab)`)

// explainSyntax gives an error of the parser a line and a hint.
func explainSyntax(text []byte, err error) error {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(problem, "unknown anchor") {
		// The name that follows could be a password that starts with a star.
		problem = "unknown anchor"
	}
	problem = misplacedLine.ReplaceAllString(problem, "$1")
	if !strings.HasPrefix(problem, "line ") {
		problem = fmt.Sprintf("line %d: %s", lineOf(text, err), problem)
	}
	for _, h := range hints {
		if strings.Contains(problem, h.complaint) {
			return fmt.Errorf("%s; %s", problem, h.hint)
		}
	}
	return errors.New(problem)
}

// lineOf finds the line that the parser does not tell: the first at which the file could end and still give this error.
func lineOf(text []byte, err error) int {
	ends := []int{0}
	for line := range bytes.Lines(text) {
		ends = append(ends, ends[len(ends)-1]+len(line))
	}
	return sort.Search(len(ends)-1, func(lines int) bool {
		_, partErr := parseStream(text[:ends[lines]])
		return partErr != nil && partErr.Error() == err.Error()
	})
}
