package join

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/farnode/farnode/provider/internal/admin/install"
	"github.com/farnode/farnode/provider/internal/cluster"
)

// sayWhatGoes names each earlier setting that this run drops or replaces.
func (j *Join) sayWhatGoes() error {
	if j.Installed == nil {
		return nil
	}
	if len(j.Kept) > 0 {
		j.say("config: kept %s, which the file does not name; to change one, name it there or give its flag", strings.Join(j.Kept, ", "))
	}
	notes := choiceNotes(j.Installed.Choices, j.Choices)
	if j.Installed.ConfigErr == nil {
		more, err := settingNotes(j.Installed.Settings, j.Settings)
		if err != nil {
			return err
		}
		notes = append(more, notes...)
	}
	for _, note := range notes {
		j.say("%s", note)
	}
	return nil
}

func settingNotes(old, next install.Settings) (notes []string, err error) {
	was, err := old.Values()
	if err != nil {
		return nil, err
	}
	now, err := next.Values()
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(was)) {
		if value, stays := now[key]; !stays {
			notes = append(notes, fmt.Sprintf("config: %s goes; it was %s", key, was[key]))
		} else if value != was[key] {
			notes = append(notes, fmt.Sprintf("config: %s becomes %s; it was %s", key, value, was[key]))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(old.Files)) {
		name, isPlugin := strings.CutPrefix(key, install.PluginPrefix)
		if _, stays := next.Files[key]; isPlugin && !stays {
			notes = append(notes, "config: the plugin file "+name+" goes")
		}
	}
	return notes, nil
}

func choiceNotes(old, next install.Choices) (notes []string) {
	for _, item := range next.Pod.Lacks(old.Pod) {
		notes = append(notes, "pods: "+item+" goes")
	}
	for _, name := range old.PullSecrets {
		if !slices.Contains(next.PullSecrets, name) {
			notes = append(notes, "pods: the pull secret "+name+" goes")
		}
	}
	if old.RemoteServer != "" && next.RemoteServer == "" {
		notes = append(notes, "remote: --remote-server "+old.RemoteServer+" goes, since it was for other credentials")
	}
	if old.RemoteContext != "" && next.RemoteContext == "" {
		notes = append(notes, "remote: --remote-context "+old.RemoteContext+" goes, so join no longer keeps the account's rights up to date")
	}
	return notes
}

// apply first shows what it does to an object, if that touches a field which somebody else has set.
func (j *Join) apply(ctx context.Context, clusterName string, c *cluster.Clients, object install.Object) error {
	if len(object.Overwrites(ctx, c.Dynamic)) > 0 {
		planned, err := planChange(ctx, c, object, nil)
		if err != nil {
			return err
		}
		if lines := planned.lines(); len(lines) > 0 {
			j.say("%s: %s", clusterName, strings.Join(lines, "\n"))
		}
	}
	return object.Apply(ctx, c.Dynamic)
}
