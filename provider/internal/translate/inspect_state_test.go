package translate

import (
	"testing"

	"github.com/farnode/farnode/provider/config"
	"github.com/farnode/farnode/provider/internal/kinds"
)

func TestAnEndDecidesTheStateBeforeAStartDoes(t *testing.T) {
	for _, c := range []struct {
		outcome kinds.Outcome
		started bool
		want    State
	}{
		{kinds.Unfinished, false, StateWaiting}, {kinds.Unfinished, true, StateRunning},
		{kinds.Succeeded, true, StateSucceeded}, {kinds.Failed, false, StateFailed},
	} {
		checkSame(t, "the state", StateOf(c.outcome, c.started), c.want)
	}
}

func TestTheWriterOfAStatusTellsWhoHasTheJob(t *testing.T) {
	for _, c := range []struct{ writer, status, ranOn, operator string }{
		{"manager: farnode/east, subresource: status", "{a: b}", "east", ""},
		{"manager: kuberay, subresource: status", "{a: b}", "", "kuberay"},
		{"manager: kuberay, subresource: status", "{}", "", ""},
		{"manager: farnode, subresource: status", "{a: b}", "", ""},
		{"manager: kubectl", "{a: b}", "", ""},
	} {
		host := objectFrom(t, "{metadata: {managedFields: [{"+c.writer+"}]}, status: "+c.status+"}")
		want := []string{c.ranOn, c.operator}
		checkSame(t, c.writer, []string{RanOn(host), OperatorOf(host)}, want)
		KeepStatusWriters(host)
		checkSame(t, c.writer+", from the cache", []string{RanOn(host), OperatorOf(host)}, want)
	}
}

func TestALostJobIsDeletedIfTheConfigSaysSoOrFlyteMadeIt(t *testing.T) {
	const flytes = `{labels: {flyte.org/managed: "true"}}`
	for _, c := range []struct {
		config   config.Config
		metadata string
		want     bool
	}{
		{config.Config{}, "{}", false},
		{config.Config{}, flytes, true},
		{config.Config{}, "{ownerReferences: [{apiVersion: flyte.lyft.com/v1alpha1}]}", true},
		{config.Config{OnLost: config.OnLostDelete}, "{}", true},
		{config.Config{OnLost: config.OnLostFail}, flytes, false},
	} {
		checkSame(t, c.metadata, DeletedWhenLost(&c.config, objectFrom(t, "metadata: "+c.metadata)), c.want)
	}
}
