package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/pflag"
)

// outputFlag is --output, which doctor and status share.
type outputFlag struct{ format string }

func addOutputFlag(set *pflag.FlagSet) *outputFlag {
	f := &outputFlag{}
	set.StringVarP(&f.format, "output", "o", "text", "`format`: text or json")
	return f
}

func (f *outputFlag) isJSON() (bool, error) {
	if f.format != "text" && f.format != "json" {
		return false, fmt.Errorf("--output: %q is not text or json", f.format)
	}
	return f.format == "json", nil
}

func printJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// oneLine keeps what an index or a remote said from breaking a line, or steering the terminal.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

func printTable(out io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(oneLine(cell), "-")
		}
		if _, err := fmt.Fprintln(table, strings.Join(row, "\t")); err != nil {
			return err
		}
	}
	return table.Flush()
}
