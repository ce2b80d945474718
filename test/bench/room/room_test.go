package room

import "testing"

func TestTheLongestWaitBesideRoom(t *testing.T) {
	members := []Member{
		{"split", []Node{{"a", "old", 2}, {"b", "old", 2}}},
		{"whole", []Node{{"c", "new", 4}}},
	}
	var (
		one    = Workload{Name: "one", Replicas: 1, GPUs: 1}
		four   = Workload{Name: "four", Replicas: 1, GPUs: 4}
		job    = Workload{Name: "job", Replicas: 2, GPUs: 2}
		picky  = Workload{Name: "picky", Replicas: 1, GPUs: 1, Model: "new"}
		urgent = Workload{Name: "urgent", Replicas: 1, GPUs: 1, Model: "new", Priority: 1}
	)
	for name, c := range map[string]struct {
		events        []Event
		inAll, inTurn Wait
	}{
		"only a member with its model has room": {
			[]Event{{0, Takes, four, "c"}, {1, Submitted, picky, ""}, {5, Frees, four, "c"}, {7, Started, picky, ""}},
			Wait{"picky", "whole", 5, 2}, Wait{"picky", "whole", 5, 2},
		},
		"a pod needs one node": {
			[]Event{{0, Takes, one, "c"}, {1, Submitted, four, ""}, {9, Started, four, ""}},
			Wait{}, Wait{},
		},
		"a job needs room for every replica, on any nodes": {
			[]Event{{0, Takes, one, "c"}, {0, Takes, one, "a"}, {1, Submitted, job, ""}, {4, Frees, one, "a"}, {9, Started, job, ""}},
			Wait{"job", "split", 4, 5}, Wait{"job", "split", 4, 5},
		},
		"a full member breaks the wait": {
			[]Event{{0, Submitted, picky, ""}, {2, Takes, four, "c"}, {3, Frees, four, "c"}, {6, Started, picky, ""}},
			Wait{"picky", "whole", 3, 3}, Wait{"picky", "whole", 3, 3},
		},
		"room may be kept for an older workload": {
			[]Event{{0, Takes, one, "c"}, {1, Submitted, four, ""}, {2, Submitted, picky, ""}, {8, Started, four, ""}, {9, Started, picky, ""}},
			Wait{"picky", "whole", 2, 7}, Wait{"picky", "whole", 8, 1},
		},
		"but not for one of a lower priority": {
			[]Event{{0, Takes, one, "c"}, {1, Submitted, four, ""}, {2, Submitted, urgent, ""}, {9, Started, urgent, ""}},
			Wait{"urgent", "whole", 2, 7}, Wait{"urgent", "whole", 2, 7},
		},
	} {
		if inAll, inTurn := LongestWaits(members, c.events); inAll != c.inAll || inTurn != c.inTurn {
			t.Errorf("%s: got %+v and %+v, want %+v and %+v", name, inAll, inTurn, c.inAll, c.inTurn)
		}
	}
}
