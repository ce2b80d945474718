// Package spelling finds the name that a user probably meant.
package spelling

import (
	"fmt"
	"strings"
)

// Hint ends an error about an unknown word: it suggests the nearest known one, or lists them all.
func Hint(word string, known []string) string {
	if best := Nearest(word, known); best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "choose from " + strings.Join(known, ", ")
}

// Nearest returns the known word for which an unknown one may be a slip, if there is one.
func Nearest(word string, known []string) (best string) {
	bestDistance := len(word)/3 + 2 // A word this far off is no slip of the finger.
	for _, candidate := range known {
		if d := distance(fold(word), fold(candidate)); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

// distance counts a word that is cut short or runs on as one edit, unless it is too short to tell.
func distance(word, candidate string) int {
	edits := levenshtein(word, candidate)
	overlaps := strings.Contains(word, candidate) || strings.Contains(candidate, word)
	if overlaps && len(word) > 2 {
		return min(edits, 1)
	}
	return edits
}

func levenshtein(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			substitute := diagonal
			if a[i] != b[j] {
				substitute++
			}
			diagonal = row[j+1]
			row[j+1] = min(substitute, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
