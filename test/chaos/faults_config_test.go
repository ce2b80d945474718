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
	// pool and network are those keys with their values, or nothing.
	pool, network string
}

func (c config) String() string {
	return fmt.Sprintf("%sremote: {namespace: %s}\nenabledPlugins: [%s]\n%s%s", configHeader, c.remoteNamespace, c.plugins, c.pool, c.network)
}

func (r *run) usualConfig() config {
	return config{r.name, "tensorflow", r.poolConfig(), r.networkConfig()}
}

func (r *run) secondConfig() config { return config{r.secondName(), "tensorflow", r.poolConfig(), ""} }

func (r *run) poolConfig() string {
	if r.poolShare == 0 {
		return ""
	}
	return fmt.Sprintf("pool: %s\nhandBackAfter: %s\n", r.name, handBackAfter)
}

// remoteNamespaces returns the usual one, the one that a changed config leads to, and the second member's.
func (r *run) remoteNamespaces() []string { return []string{r.name, r.name + "-other", r.secondName()} }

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
