// Package spelling finds the name that a user probably meant.
package spelling

import (
	"fmt"
	"strings"
)

// Hint ends an error about an unknown word: it suggests the nearest known one, or lists them all.
func Hint(word string, known []string) string {
	best, bestDistance := "", len(word)/3+2
	for _, candidate := range known {
		a, b := fold(word), fold(candidate)
		d := distance(a, b)
		if len(a) > 2 && (strings.Contains(a, b) || strings.Contains(b, a)) {
			d = min(d, 1)
		}
		if d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "choose from " + strings.Join(known, ", ")
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

// distance is the Levenshtein distance between a and b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
