package install

import (
	"fmt"
	"strings"
)

// FirstFew names the first items of a list in a message, and counts the rest.
func FirstFew(items []string) string {
	const shown = 3
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}
