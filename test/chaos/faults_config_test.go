package chaos

import (
	"fmt"
	"math/rand/v2"
	"os"
	"time"
)

const configHeader = "apiVersion: farnode.dev/v1alpha1\nkind: Config\n"

// config is what the run varies in farnode's config file.
type config struct {
	remoteNamespace, plugins string
	// network is that key with its value, or nothing.
	network string
}

func (c config) String() string {
	return fmt.Sprintf("%sremote: {namespace: %s}\nenabledPlugins: [%s]\n%s", configHeader, c.remoteNamespace, c.plugins, c.network)
}

func (r *run) usualConfig() config { return config{r.name, "tensorflow", r.networkConfig()} }

// remoteNamespaces returns the usual one, and the one that a changed config leads to.
func (r *run) remoteNamespaces() []string { return []string{r.name, r.name + "-other"} }

func (s *installation) configFaults() []fault {
	moved, withoutPlugin := s.usualConfig(), s.usualConfig()
	moved.remoteNamespace, withoutPlugin.plugins = s.remoteNamespaces()[1], ""
	forAWhile := func(changed config) func(*rand.Rand) bool {
		return func(random *rand.Rand) bool {
			s.crashInto(changed, random)
			time.Sleep(between(random, 5*time.Second, 10*time.Second))
			s.crashInto(s.usualConfig(), random)
			return true
		}
	}
	return []fault{{"changed-namespace", 1, forAWhile(moved)}, {"changed-plugins", 1, forAWhile(withoutPlugin)}}
}

// crashInto kills both replicas, if it can between a write to the remote and its reply, and starts them with another config.
func (s *installation) crashInto(c config, random *rand.Rand) {
	s.signalling.Lock()
	defer s.signalling.Unlock()
	for _, r := range s.replicas {
		r.busy.Lock()
		defer r.busy.Unlock()
	}
	_, resume := s.holdReplies(s.toRemote, 1, between(random, 0, 500*time.Millisecond))
	for _, r := range s.replicas {
		r.Kill()
	}
	resume()
	s.expect(s.writeConfig(c))
	for _, r := range s.replicas {
		r.Restart()
	}
}

func (s *installation) writeConfig(c config) error {
	for _, r := range s.replicas {
		if err := os.WriteFile(r.ConfigFile, []byte(c.String()), 0o600); err != nil {
			return err
		}
	}
	return nil
}
