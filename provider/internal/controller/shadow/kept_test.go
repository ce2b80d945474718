package shadow

import "testing"

func TestADriversShadowStaysUnlessItsJobGoesOnWithoutIt(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*departure)
		want fate
	}{
		"the job has ended":                     {func(d *departure) { d.jobEnded = true }, fateKeep},
		"its end is yet to come":                {func(*departure) {}, fateKeep},
		"a worker":                              {func(d *departure) { d.isDriver, d.jobEnded = false, true }, fateDelete},
		"a worker waits for no cache":           {func(d *departure) { d.isDriver, d.jobKnown = false, false }, fateDelete},
		"a new term has yet to read the job":    {func(d *departure) { d.jobKnown, d.jobExists = false, false }, fateWait},
		"the job has gone":                      {func(d *departure) { d.isKept, d.jobExists = true, false }, fateDelete},
		"the job is suspended":                  {func(d *departure) { d.isKept, d.jobStopped = true, true }, fateDelete},
		"it was suspended after its end":        {func(d *departure) { d.jobEnded, d.jobStopped = true, true }, fateKeep},
		"the head is replaced":                  {func(d *departure) { d.isKept, d.hasSuccessor = true, true }, fateDelete},
		"it is replaced after the job's end":    {func(d *departure) { d.jobEnded, d.hasSuccessor = true, true }, fateKeep},
		"and again and again":                   {func(d *departure) { d.jobEnded, d.keptBefore = true, maxKept }, fateDelete},
		"which takes none of the first away":    {func(d *departure) { d.isKept, d.keptBefore = true, maxKept }, fateKeep},
		"the definition has other drivers now":  {func(d *departure) { d.isKept, d.isDriver = true, false }, fateKeep},
		"the plugin has been turned off since":  {func(d *departure) { *d = departure{isKept: true} }, fateKeep},
		"its owner is of no kind that is known": {func(d *departure) { *d = departure{} }, fateDelete},
	} {
		d := departure{kindFollowed: true, isDriver: true, jobKnown: true, jobExists: true}
		c.edit(&d)
		if got := d.fate(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
