package pool

import "testing"

func TestOnlyASlightChangeOfWhatIsFreeCanWait(t *testing.T) {
	for name, c := range map[string]struct {
		before, now Member
		want        bool
	}{
		"nothing":             {member("east", -1, 8), member("east", -1, 8), true},
		"one of a hundred":    {member("east", 100, 100), member("east", 99, 100), true},
		"ten of a hundred":    {member("east", 100, 100), member("east", 90, 100), false},
		"one of the last few": {member("east", 8, 100), member("east", 7, 100), false},
		"beyond what fits":    {member("east", -100, 100), member("east", -101, 100), false},
		"its size":            {member("east", 100, 100), member("east", 100, 101), false},
		"its preference":      {member("east", 100, 100), member("east", 100, 100, preferred), false},
		"its limits":          {member("east", 100, 100), member("east", 100, 100, func(m *Member) { m.Room = nil }), false},
	} {
		if c.now.IsCloseTo(c.before) != c.want || c.before.IsCloseTo(c.now) != c.want {
			t.Errorf("a change of %s: want %t", name, c.want)
		}
	}
}
