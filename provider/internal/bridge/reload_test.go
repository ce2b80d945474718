package bridge

import (
	"slices"
	"testing"

	"github.com/farnode/farnode/provider/config"
)

func TestAReloadKeepsWhatOnlyARestartCanChange(t *testing.T) {
	first := config.Config{NodeName: "east", Pool: "gpu", MetricsAddress: ":9090"}
	first.Remote.Namespace = "ml"
	next := config.Config{NodeName: "west", Pool: "cpu", MetricsAddress: ":9090"}
	next.Remote.Namespace = "other"
	next.Logs = config.Logs{Keep: config.LogKeeping{Dir: "/logs"}, Export: config.LogExport{Endpoint: "http://collector"}, FollowersPerNode: 1}

	if kept := keepFixed(&next, &first); !slices.Equal(kept, []string{"nodeName", "remote", "logs.keep", "logs.export"}) {
		t.Errorf("it names %q as kept", kept)
	}
	if next.NodeName != "east" || next.Remote.Namespace != "ml" || next.Pool != "cpu" || next.Logs != (config.Logs{FollowersPerNode: 1}) {
		t.Errorf("the config in force is %+v", next)
	}
}

func TestOnlyAChangeBeyondTranslationEndsATerm(t *testing.T) {
	for name, c := range map[string]struct {
		next   config.Config
		goesOn bool
	}{
		"an overlay":           {config.Config{Overlays: []config.Overlay{{Name: "new"}}}, true},
		"admission":            {config.Config{AdmitOnHost: []string{"a=b"}}, true},
		"the pool":             {config.Config{Pool: "gpu"}, false},
		"the pool and another": {config.Config{Pool: "gpu", AdmitOnHost: []string{"a=b"}}, false},
	} {
		if got := onlyTranslationDiffers(config.Config{}, c.next); got != c.goesOn {
			t.Errorf("%s: the term goes on is %t", name, got)
		}
	}
}
