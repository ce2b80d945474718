package plugin

// Object is a Kubernetes object, or a part of one, as JSON decodes it: it holds map[string]any,
// []any, string, bool, int64 and float64. A plugin may put in anything that encodes as JSON.
type Object map[string]any

// Get returns the value under a chain of fields, or nil.
func (o Object) Get(fields ...string) any {
	var value any = map[string]any(o)
	for _, field := range fields {
		value = asObject(value)[field]
	}
	return value
}

// Text returns the string under a chain of fields, or "".
func (o Object) Text(fields ...string) string {
	text, _ := o.Get(fields...).(string)
	return text
}

// Items returns the objects in the list under a chain of fields. Changing one changes o.
func (o Object) Items(fields ...string) []Object {
	list, _ := o.Get(fields...).([]any)
	var items []Object
	for _, value := range list {
		if item := asObject(value); item != nil {
			items = append(items, item)
		}
	}
	return items
}

// Set puts a value under a chain of fields, and makes the objects on the way to it.
func (o Object) Set(value any, field string, more ...string) {
	if len(more) == 0 {
		o[field] = value
		return
	}
	child := asObject(o[field])
	if child == nil {
		child = Object{}
		o[field] = map[string]any(child)
	}
	child.Set(value, more[0], more[1:]...)
}

func asObject(value any) Object {
	if object, ok := value.(Object); ok {
		return object
	}
	object, _ := value.(map[string]any)
	return object
}
