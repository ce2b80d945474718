package kinds

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

const reasonSlot, messageSlot = "${reason}", "${message}"

var reasonAndMessage = regexp.MustCompile(`(?s)^([A-Z]\w*): (.*)$`)

// ReadCause is the reverse of Cause.Fill: it returns what a status has where a template puts the reason and the message.
// An operator keeps its own words in the same places. Only Reason and Message are set.
func ReadCause(template, status map[string]any) (found Cause) {
	found.read(template, status)
	return found
}

// read keeps the first reason and the first message that it comes upon.
func (c *Cause) read(template, value any) {
	switch t := template.(type) {
	case string:
		text, _ := value.(string)
		c.readText(t, text)
	case map[string]any:
		fields, _ := value.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(t)) {
			c.read(t[key], fields[key])
		}
	case []any:
		items, _ := value.([]any)
		for _, wanted := range t {
			for _, item := range slices.Backward(items) {
				if isSameCondition(wanted, item) {
					c.read(wanted, item)
				}
			}
		}
	}
}

func isSameCondition(template, item any) bool {
	word := func(condition any, key string) string {
		fields, _ := condition.(map[string]any)
		text, _ := fields[key].(string)
		return text
	}
	return word(template, "type") == word(item, "type") && word(template, "status") == word(item, "status")
}

func (c *Cause) readText(template, text string) {
	var reason, message string
	switch before, _, hasReason := strings.Cut(template, reasonSlot); {
	case template == reasonSlot:
		reason = text
	case !strings.Contains(template, messageSlot):
	case hasReason:
		message = strings.TrimPrefix(text, before)
		if parts := reasonAndMessage.FindStringSubmatch(message); parts != nil {
			reason, message = parts[1], parts[2]
		}
	default:
		message = text
	}
	if c.Reason == "" {
		c.Reason = reason
	}
	if c.Message == "" {
		c.Message = message
	}
}
