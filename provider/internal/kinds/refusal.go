package kinds

import (
	"errors"
	"fmt"
	"slices"
)

// Condition is met by an object that sets Path, and none of Unless.
type Condition struct {
	Path Path `json:"path"`
	// Matching is a regular expression. If it is given, Path leads only to the values that match.
	Matching string `json:"matching"`
	Unless   []Path `json:"unless"`
}

// Refusal gets an object refused if it meets the Condition.
type Refusal struct {
	Condition
	Because string `json:"because"`
}

func (c *Condition) compile() (err error) {
	if c.Path.IsZero() {
		return errors.New("path is missing")
	}
	if c.Path.only, err = optionalPattern(c.Matching); err != nil {
		return fmt.Errorf("matching: %w", err)
	}
	return nil
}

func (d *Definition) compileRefusals() error {
	for i := range d.OperatorClaims {
		if err := d.OperatorClaims[i].compile(); err != nil {
			return fmt.Errorf("operatorClaims[%d].%w", i, err)
		}
	}
	return errors.Join(compileRefusalsIn("refuse", d.Refuse), compileRefusalsIn("sharing.refuse", d.Sharing.Refuse))
}

func compileRefusalsIn(field string, refusals []Refusal) error {
	for i, r := range refusals {
		if r.Path.IsZero() || r.Because == "" {
			return fmt.Errorf("%s[%d] needs a path and a because", field, i)
		}
		if err := refusals[i].compile(); err != nil {
			return fmt.Errorf("%s[%d].%w", field, i, err)
		}
	}
	return nil
}

// conditionPaths returns the fields that the definition's conditions read.
func (d *Definition) conditionPaths() (paths []Path) {
	conditions := slices.Clone(d.OperatorClaims)
	for _, refusal := range slices.Concat(d.Refuse, d.Sharing.Refuse) {
		conditions = append(conditions, refusal.Condition)
	}
	for _, c := range conditions {
		paths = slices.Concat(paths, []Path{c.Path}, c.Unless)
	}
	return paths
}
