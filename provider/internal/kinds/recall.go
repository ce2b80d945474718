package kinds

import "slices"

// Recall returns the definitions by which to follow the jobs of a resource, such as rayjobs.ray.io, whose plugin is no longer on.
// text is the [Definition.Text] of the one that sent them, and present are those of all plugins.
//
// A user's own definition wins over a built-in one, even if its file has gone. And a built-in one is never forgotten,
// even if another plugin has taken its name.
func Recall(resource, text string, present []*Definition) ([]*Definition, error) {
	current := ofResource(present, resource)
	if slices.ContainsFunc(current, func(d *Definition) bool { return d.text != "" }) {
		return current, nil
	}
	builtin, err := Builtin()
	if err != nil {
		return nil, err
	}
	builtin = ofResource(builtin, resource)
	if text == "" && len(builtin) > 0 {
		return builtin, nil
	}
	stored, err := Parse("the definition of "+resource, []byte(text))
	if err != nil {
		return builtin, err
	}
	return []*Definition{stored}, nil
}

func ofResource(definitions []*Definition, resource string) []*Definition {
	return slices.DeleteFunc(slices.Clone(definitions), func(d *Definition) bool { return d.Resource.String() != resource })
}
