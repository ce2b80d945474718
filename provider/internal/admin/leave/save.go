package leave

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"github.com/farnode/farnode/provider/internal/admin/install"
)

// save writes what join would need to bring the node back, but for the credentials. A farnode outside the host has its own files.
func (l *Leave) save() error {
	if l.Installed == nil || l.Installed.Files[install.ConfigKey] == "" {
		return nil
	}
	config, podValues, err := saveTo(l.SaveIn, install.Name(l.Owner.Node), l.Installed.Plan)
	if err != nil {
		return fmt.Errorf("saving the node's config: %w; give --save-in a directory that you may write to", err)
	}
	l.say("saved the node's config in %s", config)
	if l.Installed.ConfigErr != nil {
		l.say("  mend it before you use it: %v", l.Installed.ConfigErr)
	}
	l.say("  to come back: %s", joinCommand(l.Owner.Node, l.Installed.Plan, config, podValues, l.HostFlags))
	return nil
}

// saveTo returns the files that it has written. podValues is empty if the pods are as usual.
func saveTo(parent, name string, p install.Plan) (config, podValues string, err error) {
	dir, err := newDirectory(filepath.Join(parent, name))
	if err != nil {
		return "", "", err
	}
	// Somebody may have put anything under another key.
	files := maps.Clone(p.Files)
	maps.DeleteFunc(files, func(key, _ string) bool {
		return key != install.ConfigKey && !strings.HasPrefix(key, install.PluginPrefix)
	})
	config, err = install.Unpack(files, dir)
	if err != nil || equality.Semantic.DeepEqual(p.Pod, install.DefaultChoices().Pod) {
		return config, "", err
	}
	text, err := yaml.Marshal(p.Pod)
	if err != nil {
		return "", "", err
	}
	podValues = filepath.Join(dir, "pod-values.yaml")
	return config, podValues, os.WriteFile(podValues, text, 0o600)
}

// newDirectory adds a number to a name that is taken, so that no file is ever overwritten.
func newDirectory(name string) (string, error) {
	dir := name
	for n := 2; ; n++ {
		if err := os.Mkdir(dir, 0o700); !errors.Is(err, fs.ErrExist) {
			return dir, err
		}
		dir = name + "-" + strconv.Itoa(n)
	}
}

// joinCommand has a flag for each choice that is not the default.
func joinCommand(node string, p install.Plan, config, podValues string, hostFlags []string) string {
	words, usual := append([]string{"farnode", "join", node}, hostFlags...), install.DefaultChoices()
	add := func(flag, value, otherwise string) {
		if value != otherwise {
			words = append(words, "--"+flag+"="+value)
		}
	}
	add("config", config, "")
	add("pod-values", podValues, "")
	add("namespace", p.Namespace, install.DefaultNamespace)
	add("image", p.Image, "")
	add("image-pull-secret", strings.Join(p.PullSecrets, ","), "")
	if !p.LogVolume.TakesOnePod() {
		add("replicas", fmt.Sprint(p.Replicas), fmt.Sprint(usual.Replicas))
	}
	add("log-format", p.LogFormat, usual.LogFormat)
	add("log-volume", p.LogVolume.String(), "")
	add("admission-policies", fmt.Sprint(p.AdmissionPolicies), fmt.Sprint(usual.AdmissionPolicies))
	add("remote-account", p.RemoteAccount, "")
	add("remote-server", p.RemoteServer, "")
	add("remote-context", p.RemoteContext, "")
	if p.RemoteContext == "" {
		add("remote-kubeconfig", "FILE", "")
	}
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// plainWord needs no quotes in a shell.
var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)
