package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"
)

// outputFlag is --output, for a command that prints text or JSON.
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
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// The encoder escapes only the controls of ASCII, and a terminal obeys others too.
	_, err := io.WriteString(out, strings.Map(func(r rune) rune {
		if r == '\n' {
			return r
		}
		return printableOrSpace(r)
	}, text.String()))
	return err
}

// printAsYAML prints the values that printJSON does.
func printAsYAML[T any](out io.Writer, value T) error {
	var text bytes.Buffer
	if err := printJSON(&text, value); err != nil {
		return err
	}
	data, err := yaml.JSONToYAML(text.Bytes())
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	return err
}

func printableOrSpace(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

// oneLine keeps what an index or a remote said from breaking a line, or steering the terminal. Bytes that are not UTF-8 become U+FFFD.
func oneLine(text string) string {
	return strings.Join(strings.Fields(strings.Map(printableOrSpace, text)), " ")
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
